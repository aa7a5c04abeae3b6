import { randomUUID } from 'node:crypto';
import { EMULATOR_INSTALL_HINT, type EmulatorHosts, findEmulators } from '../../infra/local/emulators.js';
import { fixture } from './fixtures.js';

/** For `describe.skipIf(!hasEmulators)`. Where they are required, the suites run anyway, and fail with the hint. */
export const hasEmulators = findEmulators() !== undefined || Boolean(process.env.HOLDFAST_TEST_REQUIRE_EMULATORS);
if (!hasEmulators) console.warn(`Skipping the tests on Google's emulators. ${EMULATOR_INSTALL_HINT}`);

/** The variables of a new, empty project on the run's one pair of emulators. */
export async function emulatedProject() {
  return { ...(await fixture<EmulatorHosts>('emulators')), HOLDFAST_PROJECT: `test-${randomUUID().slice(0, 8)}` };
}
