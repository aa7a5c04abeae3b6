import { z } from 'zod';
import { parseBody, Refusal } from '../refusal.js';
import { type Route, reading, writing } from '../route.js';
import type { WireRequest } from '../wire.js';
import { conditionsSchema } from './conditions.js';
import { placeBody } from './folders-api.js';
import type { FirewallSandbox } from './index.js';
import { policyBody, ruleBody } from './policies.js';

const PREFIX = '/sandbox/firewall/';

type Action = (sandbox: FirewallSandbox, body: string) => unknown;

/** Every action also takes the `actor` that its audit entries name. */
function action<Shape extends z.ZodRawShape>(
  shape: Shape,
  run: (sandbox: FirewallSandbox, body: z.infer<z.ZodObject<Shape>>, by: { actor: string | undefined }) => unknown,
): Action {
  const actor = z.string().optional();
  return (sandbox, text) => {
    const body = parseBody(z.strictObject({ ...shape, actor }), text, 'INVALID_ARGUMENT');
    const { actor: who, ...rest } = body as { actor?: string };
    return run(sandbox, rest as z.infer<z.ZodObject<Shape>>, { actor: who });
  };
}

const text = z.string();
const id = z.string().regex(/^\d+$/).optional();

const ACTIONS = new Map<string, Action>(
  Object.entries({
    'add-folder': action({ ...placeBody.shape, id }, (sandbox, body, by) => sandbox.addFolder({ ...body, ...by })),
    'change-folder': action({ folder: text, ...placeBody.partial().shape }, (sandbox, { folder, ...place }, by) =>
      sandbox.changeFolder(folder, { ...place, ...by }),
    ),
    'delete-folder': action({ folder: text }, (sandbox, { folder }, by) => sandbox.deleteFolder(folder, by)),
    'add-policy': action({ ...policyBody.shape, parent: text, id }, (sandbox, body, by) =>
      sandbox.addPolicy({ ...body, ...by }),
    ),
    'delete-policy': action({ policy: text }, (sandbox, { policy }, by) =>
      sandbox.deletePolicy(idOf(sandbox, policy), by),
    ),
    'set-rule': action({ policy: text, rule: ruleBody }, (sandbox, { policy, rule }, by) =>
      sandbox.setRule(idOf(sandbox, policy), rule, by),
    ),
    'remove-rule': action({ policy: text, priority: z.int() }, (sandbox, { policy, priority }, by) =>
      sandbox.removeRule(idOf(sandbox, policy), priority, by),
    ),
    attach: action({ policy: text, target: text, name: text.optional() }, (sandbox, { policy, target, name }, by) =>
      sandbox.attach(idOf(sandbox, policy), target, { name, ...by }),
    ),
    detach: action({ target: text }, (sandbox, { target }, by) => sandbox.detach(target, by)),
    conditions: action(conditionsSchema.partial().shape, (sandbox, body) => Object.assign(sandbox.conditions, body)),
  }),
);

/** A person may name a policy by its short name. */
function idOf(sandbox: FirewallSandbox, policy: string): string {
  return sandbox.policies().find(({ shortName }) => shortName === policy)?.id ?? policy;
}

/** The sandbox's own routes, through which another process looks at the estate and changes it by hand. */
export function outsiderRoute(sandbox: FirewallSandbox, { method, url, body }: WireRequest): Route | undefined {
  if (!url.pathname.startsWith(PREFIX)) return undefined;
  const name = url.pathname.slice(PREFIX.length);
  if (method === 'GET' && name === 'state') {
    return reading('sandbox', name, () => ({ folders: sandbox.folders(), policies: sandbox.policies() }));
  }
  return writing('sandbox', name, () => {
    const run = method === 'POST' ? ACTIONS.get(name) : undefined;
    if (!run)
      throw new Refusal(400, 'INVALID_ARGUMENT', `GET state, or POST one of: ${[...ACTIONS.keys()].join(', ')}`);
    const created = run(sandbox, body);
    return typeof created === 'string' ? { created } : {};
  });
}
