import { readFileSync, statSync } from 'node:fs';
import { UserError } from '../errors.js';
import { LIMITS, pastLimit } from './limits.js';

const FILE_FIXES: Record<string, string> = {
  ENOENT: 'no such file or folder; check the path',
  ENOTDIR: 'no such file or folder; check the path',
  EACCES: 'no permission to read it; check its owner and mode',
  EISDIR: 'it is a folder; name a file',
  ELOOP: 'its symbolic links form a loop; remove one',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text; save it as UTF-8',
};

/** Why a file could not be read, with the fix. */
export function describeReadFailure(error: unknown): string {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return FILE_FIXES[code] ?? message;
}

function checkSize(bytes: number): void {
  if (bytes > LIMITS.fileBytes.max) throw new UserError(pastLimit('fileBytes', 'split it into several files'));
}

const UTF_8 = new TextDecoder('utf-8', { fatal: true });

export function readTextFile(path: string): string {
  checkSize(statSync(path).size);
  return UTF_8.decode(readFileSync(path));
}

/** For input whose size is not known beforehand. */
export async function readTextStream(stream: AsyncIterable<Uint8Array>): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    checkSize(bytes);
    chunks.push(chunk);
  }
  return UTF_8.decode(Buffer.concat(chunks));
}
