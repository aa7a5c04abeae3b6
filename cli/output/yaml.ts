import { Document, visit } from 'yaml';
import { inert } from './text.js';

/** Quotes what Kubernetes' YAML 1.1 would misread, and what the terminal will escape, so that both read back unchanged. */
export function yamlLines(value: unknown): string[] {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      const text = String(node.value).replaceAll('\n', '');
      // As a block, blank text would lose its spaces.
      if (inert(text) !== text || text.trim() === '') node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).split('\n').slice(0, -1);
}
