import { inject } from 'vitest';

/** Asks global-setup.ts for something that the whole run shares. */
export async function fixture<Value>(name: 'cli' | 'functions' | 'emulators'): Promise<Value> {
  const reply = await fetch(`${inject('fixtures')}/${name}`);
  if (!reply.ok) throw new Error(await reply.text());
  return (await reply.json()) as Value;
}
