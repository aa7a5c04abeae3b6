import { receiveWork } from '../shared/engine/handlers.js';
import { pushFunction } from '../shared/platform/push-function.js';
import { createAwsIamCloud } from '../shared/providers/aws-iam/cloud.js';

export default pushFunction('reconcileAwsIam', (runtime, delivery) => receiveWork(runtime, 'aws-iam', delivery), {
  'aws-iam': async (environment) => createAwsIamCloud(environment),
});
