import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Keeps every SDK, here or in a child process, from real credentials and metadata servers. Returns the clean-up. */
export function goOffline(): () => void {
  for (const name of Object.keys(process.env)) {
    if (/^(AWS_|GOOGLE_|GCLOUD_|GCE_|HOLDFAST_(?!TEST_))|_EMULATOR_HOST$/.test(name)) delete process.env[name];
  }
  const empty = mkdtempSync(join(tmpdir(), 'holdfast-home-'));
  Object.assign(process.env, {
    METADATA_SERVER_DETECTION: 'none',
    GCE_METADATA_HOST: '127.0.0.1:1',
    GOOGLE_CLOUD_PROJECT: 'holdfast-test',
    CLOUDSDK_CONFIG: empty,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: join(empty, 'config'),
    AWS_SHARED_CREDENTIALS_FILE: join(empty, 'credentials'),
  });
  return () => rmSync(empty, { recursive: true, force: true });
}
