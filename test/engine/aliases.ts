import { policyMember } from '../google-iam/manifests.js';
import { project, VIEWER } from './estate.js';

// Google takes a group's alias, and stores its main address.

export const [MAIN, ALIAS, SECOND] = ['data-team', 'analysts', 'bi'].map((name) => `group:${name}@example.com`);
export const STORED = [`${VIEWER} ${MAIN}`];
export const MANIFESTS = {
  main: policyMember('main', VIEWER, MAIN),
  alias: policyMember('alias', VIEWER, ALIAS),
  second: policyMember('second', VIEWER, SECOND),
};

/** `states` has the policy after each cloud write. */
export function withAliases() {
  const h = project();
  for (const each of [ALIAS, SECOND]) h.sandbox.google.addAlias(each, MAIN);
  const states: string[][] = [];
  h.sandbox.intercept = (call, proceed) => {
    const response = proceed();
    if (call.write) states.push(h.ours());
    return response;
  };
  return Object.assign(h, { states });
}
