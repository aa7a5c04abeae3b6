// Lets `npm start` and `npm test` work on a fresh clone. It runs before anything is installed, so it is plain JavaScript.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync('node_modules/esbuild')) execSync('npm ci --include=dev --no-audit --no-fund', { stdio: 'inherit' });
