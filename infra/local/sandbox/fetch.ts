import type { Sandbox } from './sandbox.js';

/** A `fetch` that reaches the sandbox with no socket, for runs on a virtual clock. */
export function sandboxFetch(sandbox: Pick<Sandbox, 'handle'>): typeof fetch {
  return async (input, init) => {
    const request = new Request(input, init);
    const { status, headers, body } = await sandbox.handle({
      method: request.method,
      url: new URL(request.url),
      headers: Object.fromEntries(request.headers),
      body: await request.text(),
    });
    return new Response(body === '' ? null : body, { status, headers });
  };
}
