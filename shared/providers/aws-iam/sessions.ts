import { once } from 'node:events';
import { IAMClient } from '@aws-sdk/client-iam';
import { type Call, CloudError, isTransient } from '../../engine/contracts/driver.js';
import { digest } from '../../json.js';
import { type Account, accountOf, describeAccount, formatArn, parseRootArn, sameAccount } from './arn.js';
import { type AccountQuestion, accountSchema, type Connection } from './connection.js';
import type { Sources } from './credentials.js';
import { CredentialsError, unavailable } from './errors.js';
import { Iam } from './iam.js';
import { clientConfig } from './sdk.js';
import { signIn } from './sign-in.js';
import { type Address, entityAt } from './target.js';

/** Keys that never expire are read again this often, so that a rotation is picked up. */
const MAX_SESSION_MS = 60 * 60_000;
const RENEW_BEFORE_EXPIRY_MS = 5 * 60_000;
/** STS denies a new role for some seconds, and rarely for a minute. */
const NEW_ROLE_MS = 2 * 60_000;

type Reach = Account & Pick<Address, 'connection' | 'alternatives'>;

interface Session {
  client: IAMClient;
  caller: string;
  account: Account;
}

interface Entry {
  session: Promise<Session>;
  renewAt: number;
}

/** Keeps one signed-in client for each connection. Concurrent callers share one sign-in. */
export class Sessions {
  readonly #entries = new Map<string, Entry>();

  constructor(private readonly sources: Sources) {}

  async accountOf({ roleCreated, ...connection }: AccountQuestion, call: Call): Promise<Account> {
    try {
      return (await this.#entry(connection, call).session).account;
    } catch (error) {
      const isNew = roleCreated && this.sources.environment.clock.now() < Date.parse(roleCreated) + NEW_ROLE_MS;
      if (!isNew || !(error instanceof CloudError) || error.failure !== 'denied') throw error;
      throw new CloudError('notYet', `The role is new, so Holdfast waits for STS to know it. ${error.message}`);
    }
  }

  iam(address: Address, call: Call): Promise<Iam> {
    return this.iamAbout(formatArn(entityAt(address)), address, call);
  }

  /** IAM in the address's account. With credentials for another, nothing is written and no absence is believed. */
  async iamAbout(subject: string, address: Reach, call: Call): Promise<Iam> {
    const entry = this.#entry(await this.connectionTo(address, call), call);
    const { client, caller, account } = await entry.session;
    const expire = (): void => {
      entry.renewAt = 0;
    };
    if (sameAccount(account, address)) return new Iam({ client, caller, subject, call, onBadCredentials: expire });
    expire();
    const otherwise = parseRootArn(subject)
      ? 'Or apply a ProviderConfig that assumes a role there, and run holdfast watch again'
      : 'To move a resource to another, change its ProviderConfig';
    throw new CredentialsError(
      `The credentials are for account ${describeAccount(account)}, but ${subject} is in ${describeAccount(address)}. ` +
        `Use credentials for that account. ${otherwise}`,
    );
  }

  /** The first that leads to the account. If none does, the very first, whose failure then says why. */
  async connectionTo({ connection, alternatives, ...account }: Reach, call: Call): Promise<Connection> {
    for (const candidate of alternatives ? [connection, ...alternatives] : []) {
      const reached = await this.accountOf(candidate, call).catch((error: unknown) => {
        if (!(error instanceof CloudError) || isTransient(error)) throw error;
      });
      if (reached && sameAccount(reached, account)) return candidate;
    }
    return connection;
  }

  #entry(connection: Connection, call: Call): Entry {
    const now = this.sources.environment.clock.now();
    for (const [key, { renewAt }] of this.#entries) if (renewAt <= now) this.#entries.delete(key);
    const key = digest(connection);
    const entry = this.#entries.get(key) ?? this.#open(connection, call, now);
    this.#entries.set(key, entry);
    return entry;
  }

  #open(connection: Connection, call: Call, now: number): Entry {
    const entry: Entry = {
      renewAt: now + MAX_SESSION_MS,
      session: beforeAbort(call.signal, signIn(connection, this.sources, call)).then(
        ({ arn, keys }) => {
          entry.renewAt = Math.min(entry.renewAt, (keys.expiration?.getTime() ?? Infinity) - RENEW_BEFORE_EXPIRY_MS);
          const client = new IAMClient(clientConfig('iam', this.sources.environment, connection.endpoint, keys));
          return { client, caller: arn, account: accountSchema.parse(accountOf(arn)) };
        },
        (error: unknown) => {
          entry.renewAt = 0;
          // A missing secret or role must not be taken for a missing target.
          throw error instanceof CloudError && error.failure === 'missing'
            ? new CredentialsError(error.message)
            : error;
        },
      ),
    };
    return entry;
  }
}

/** Credential providers take no signal. */
export function beforeAbort<Result>(signal: AbortSignal, work: Promise<Result>): Promise<Result> {
  const aborted = (signal.aborted ? Promise.resolve() : once(signal, 'abort')).then(() => {
    throw unavailable({ action: 'signing in', subject: 'this connection' }, 'it took too long');
  });
  return Promise.race([work, aborted]);
}
