import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../../shared/errors.js';
import type { Sandbox } from './sandbox.js';
import { jsonResponse, type WireResponse } from './wire.js';

export interface SandboxServer {
  origin: string;
  close(): Promise<void>;
}

/** Serves both clouds from one loopback port, a free one by default. */
export async function serveSandbox(sandbox: Sandbox, port = 0): Promise<SandboxServer> {
  const server = createServer(async (request, response) => {
    const { status, headers, body } = await answer(sandbox, request);
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

async function answer(sandbox: Sandbox, request: IncomingMessage): Promise<WireResponse> {
  try {
    return await sandbox.handle({
      method: request.method ?? 'GET',
      url: new URL(request.url ?? '/', 'http://sandbox'),
      headers: Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)])),
      body: await text(request),
    });
  } catch (error) {
    return jsonResponse(500, { error: { code: 500, status: 'INTERNAL', message: messageOf(error) } });
  }
}
