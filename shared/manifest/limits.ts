const KB = 1024;
const MB = 1024 * KB;

/** Each limit on input, under the name that its refusal gives. */
export const LIMITS = {
  fileBytes: { name: 'file size', max: 16 * MB },
  messageBytes: { name: 'message size', max: MB },
  messageManifests: { name: 'manifests per message', max: 500 },
  batchParts: { name: 'parts per batch', max: 2000 },
  /** As stored: JSON, without the server's metadata. */
  manifestBytes: { name: 'manifest size', max: 256 * KB },
  /** As written, of any kind. Each item of a List counts alone. */
  documentBytes: { name: 'document size', max: MB },
  /** Parsing takes time and memory by the token, and dense text has one a byte. */
  documentTokens: { name: 'YAML tokens', max: 150_000 },
  documents: { name: 'documents per file', max: 50_000 },
  depth: { name: 'nesting depth', max: 64 },
  entries: { name: 'entries per list or mapping', max: 50_000 },
  aliasBytes: { name: 'alias expansion', max: 4 * MB },
} as const;

export type Limit = keyof typeof LIMITS;

function describeLimit(limit: Limit): string {
  const { max } = LIMITS[limit];
  // Not toLocaleString: this runs at every start, and loading the locale data takes about 20 ms.
  if (!limit.endsWith('Bytes')) return String(max).replace(/\B(?=(\d{3})+$)/g, ',');
  return max < MB ? `${max / KB} KB` : `${max / MB} MB`;
}

export function pastLimit(limit: Limit, fix: string): string {
  return `past the limit on ${LIMITS[limit].name} (${describeLimit(limit)}); ${fix}`;
}
