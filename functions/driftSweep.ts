import { receiveSweep } from '../shared/engine/handlers.js';
import { pushFunction } from '../shared/platform/push-function.js';

export default pushFunction('driftSweep', receiveSweep);
