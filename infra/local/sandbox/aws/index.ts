import type { RoutedCall, Service, WireRequest, World } from '../wire.js';

export class AwsSandbox implements Service {
  constructor(readonly world: World) {}

  route(_request: WireRequest): RoutedCall | undefined {
    return undefined;
  }
}
