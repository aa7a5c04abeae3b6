import type { World } from '../wire.js';
import { type Account, emptyAccount } from './account.js';
import type { Conditions } from './conditions.js';
import { POLICY_ACTIONS } from './policies.js';
import { PRINCIPAL_ACTIONS } from './principals.js';
import { AwsRefusal, type Query, type Reply } from './query.js';
import { accountIdOf } from './sts.js';
import { trailEvent } from './trail.js';

const ACTIONS = new Map(Object.entries({ ...PRINCIPAL_ACTIONS, ...POLICY_ACTIONS }));

export function isWrite(action: string): boolean {
  return !/^(Get|List|Assume)/.test(action);
}

/** IAM for any number of accounts. Each exists from its first use. */
export class Iam {
  readonly accounts = new Map<string, Account>();
  /** What each account held before its recent writes, oldest first. */
  #past: { account: Account; replacedAt: number }[] = [];
  #serial = 0;

  constructor(
    private readonly world: World,
    private readonly conditions: Conditions,
  ) {}

  account(id: string): Account {
    const account = this.accounts.get(id) ?? emptyAccount(id);
    this.accounts.set(id, account);
    return account;
  }

  /** Carries an action out in the caller's account. Throws an AwsRefusal. */
  run(action: string, parameters: Query, caller: string): Reply | undefined {
    const handler = ACTIONS.get(action);
    if (!handler) throw new AwsRefusal('InvalidAction', `The sandbox does not serve iam:${action}`);
    const now = this.world.now();
    const { conditions } = this;
    const account = this.account(accountIdOf(caller));
    const stamp = (prefix: string): { id: string; created: string } => ({
      id: `${prefix}${String(++this.#serial).padStart(17, '0')}`,
      created: new Date(now).toISOString(),
    });
    this.#past = this.#past.filter(({ replacedAt }) => replacedAt + conditions.readLagMs > now);
    if (!isWrite(action)) {
      const seen = this.#past.find((past) => past.account.id === account.id)?.account ?? account;
      return handler({ account: seen, parameters, conditions, stamp });
    }
    if (conditions.readLagMs > 0) this.#past.push({ account: structuredClone(account), replacedAt: now });
    try {
      const reply = handler({ account, parameters, conditions, stamp });
      this.record(action, parameters, caller);
      return reply;
    } catch (error) {
      if (error instanceof AwsRefusal) this.record(action, parameters, caller, error);
      throw error;
    }
  }

  /** CloudTrail records the writes that fail too. */
  record(action: string, parameters: Query, caller: string, refusal?: AwsRefusal): void {
    const id = `sandbox-${this.world.now()}-${++this.#serial}`;
    this.world.audit(trailEvent({ id, time: this.world.now(), action, parameters, caller, refusal }));
  }
}
