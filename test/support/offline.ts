import { afterAll } from 'vitest';
import { goOffline } from './go-offline.js';

// Runs before every test file.
afterAll(goOffline());
