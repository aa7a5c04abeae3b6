import { receiveAudit } from '../shared/engine/handlers.js';
import { pushFunction } from '../shared/platform/push-function.js';

export default pushFunction('auditEvents', receiveAudit);
