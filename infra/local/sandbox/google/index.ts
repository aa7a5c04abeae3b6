import type { RoutedCall, Service, WireRequest, World } from '../wire.js';

export { type AuditedCall, callerOf, emitAudit, SANDBOX_GOOGLE_IDENTITY } from './audit.js';
export { googleError, googleFailure, legacyError } from './errors.js';

export class GoogleSandbox implements Service {
  readonly #resources = new Set<string>();

  constructor(readonly world: World) {}

  /** Makes a resource exist, with an empty IAM policy: `folders/1001`, `organizations/1000`, `buckets/b`. */
  addResource(name: string): void {
    this.#resources.add(name);
  }

  removeResource(name: string): void {
    this.#resources.delete(name);
  }

  hasResource(name: string): boolean {
    return this.#resources.has(name);
  }

  route(_request: WireRequest): RoutedCall | undefined {
    return undefined;
  }
}
