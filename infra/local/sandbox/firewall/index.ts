import type { RoutedCall, Service, WireRequest, World } from '../wire.js';

export class FirewallSandbox implements Service {
  constructor(
    readonly world: World,
    readonly google: Service,
  ) {}

  route(_request: WireRequest): RoutedCall | undefined {
    return undefined;
  }
}
