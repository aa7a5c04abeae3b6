import { receiveWork } from '../shared/engine/handlers.js';
import { pushFunction } from '../shared/platform/push-function.js';
import { createGoogleIamCloud } from '../shared/providers/google-iam/cloud.js';

export default pushFunction('reconcileGoogleIam', (runtime, delivery) => receiveWork(runtime, 'google-iam', delivery), {
  'google-iam': async (environment) => createGoogleIamCloud(environment),
});
