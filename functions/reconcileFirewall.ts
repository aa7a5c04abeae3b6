import { receiveWork } from '../shared/engine/handlers.js';
import { pushFunction } from '../shared/platform/push-function.js';
import { createFirewallCloud } from '../shared/providers/firewall/cloud.js';

export default pushFunction('reconcileFirewall', (runtime, delivery) => receiveWork(runtime, 'firewall', delivery), {
  firewall: async (environment) => createFirewallCloud(environment),
});
