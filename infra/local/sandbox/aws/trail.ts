import type { JsonObject } from '../../../../shared/json.js';
import type { AwsRefusal, Query } from './query.js';
import { accountIdOf } from './sts.js';

interface Recorded {
  id: string;
  time: number;
  action: string;
  parameters: Query;
  caller: string;
  refusal: AwsRefusal | undefined;
}

/** A CloudTrail record in EventBridge's envelope (EventBridge events reference, "AWS IAM events"). */
export function trailEvent({ id, time, action, parameters, caller, refusal }: Recorded): JsonObject {
  const account = accountIdOf(caller);
  const wholeSeconds = `${new Date(time).toISOString().slice(0, 19)}Z`;
  const stated = Object.entries(parameters.values).filter(([name]) => !/^(Action|Version)$|\./.test(name));
  const lowerFirst = (name: string): string => name.charAt(0).toLowerCase() + name.slice(1);
  return {
    version: '0',
    id,
    'detail-type': 'AWS API Call via CloudTrail',
    source: 'aws.iam',
    account,
    time: wholeSeconds,
    region: 'us-east-1',
    resources: [],
    detail: {
      eventVersion: '1.10',
      userIdentity: { type: caller.includes(':sts:') ? 'AssumedRole' : 'IAMUser', arn: caller, accountId: account },
      eventTime: wholeSeconds,
      eventSource: 'iam.amazonaws.com',
      eventName: action,
      awsRegion: 'us-east-1',
      ...(refusal && { errorCode: refusal.code, errorMessage: refusal.message }),
      requestParameters: refusal ? null : Object.fromEntries(stated.map(([name, value]) => [lowerFirst(name), value])),
      responseElements: null,
      eventID: id,
      readOnly: false,
      eventType: 'AwsApiCall',
      managementEvent: true,
      recipientAccountId: account,
      eventCategory: 'Management',
    },
  };
}
