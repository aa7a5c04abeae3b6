import type { TemporaryGrant, TemporaryManifest } from '../engine/contracts/kind.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { rfc3339, SECOND } from '../engine/timing.js';
import { UserError } from '../errors.js';
import { digest } from '../json.js';
import { describeDiagnostic, isFault } from '../manifest/diagnostics.js';
import { checkDocument } from '../manifest/document.js';
import { ANNOTATIONS, type Manifest, type Origin } from '../manifest/manifest.js';
import { ALL_KINDS } from '../manifest/opt-in.js';
import { narrowed } from '../platform/kinds.js';
import type { Installation } from './installation.js';
import { principalOf, storedManifests } from './subjects.js';
import { type SubmitReport, submit } from './submit.js';
import type { WaitOptions } from './wait.js';

export interface GrantTerms extends Omit<TemporaryGrant, 'until'>, Origin {
  forMs: number;
  namespace?: string | undefined;
}

export interface GrantReport extends SubmitReport {
  /** RFC 3339. */
  expiresAt: string;
  /** The cloud's own condition, a deployment's sweep, or the first `holdfast sync` after the deadline. */
  endedBy: 'condition' | 'sweep' | 'sync';
  /** It could not be granted, and its resource was deleted again so that it does not land later unasked. */
  withdrawn: boolean;
}

/** Temporary access, as a stored resource in no set. */
export async function grant(installation: Installation, terms: GrantTerms, wait: WaitOptions): Promise<GrantReport> {
  const { runtime, embedded } = installation;
  const { actor, reason, ref } = terms;
  // Rounded down, so that it is within a guardrail that allows just that long.
  const until = rfc3339(Math.floor((runtime.clock.now() + terms.forMs) / SECOND) * SECOND).replace('.000', '');

  async function attempt(form: TemporaryManifest): Promise<GrantReport> {
    const manifests = [manifestOf(runtime, form, terms, until)];
    // The reason is in the manifest.
    const report = await submit(installation, { type: 'update', manifests, actor, ref }, wait);
    const [result] = report.resources;
    const isRefused = result?.change === 'created' && (result.state === 'stuck' || result.state === 'idle');
    const withdrawn =
      isRefused && (await submit(installation, { type: 'delete', manifests, actor, reason, ref }, wait)).succeeded;
    if (withdrawn && form.otherwise?.when.test(result.message)) return attempt(form.otherwise.use);
    return {
      ...report,
      succeeded: report.succeeded && result?.state === 'ready' && result.change !== 'superseded',
      expiresAt: until,
      endedBy: form.hasCondition ? 'condition' : embedded ? 'sync' : 'sweep',
      withdrawn,
    };
  }
  return attempt(await formOf(runtime, { ...terms, until }));
}

async function formOf(runtime: Runtime, request: TemporaryGrant): Promise<TemporaryManifest> {
  const { registry, store } = runtime;
  principalOf(runtime, request.member);
  const family = registry.families.find((each) => each.principal?.(request.member) !== undefined);
  const form = await family?.temporary?.(request, ({ group, kind }) => storedManifests(store)(group, kind));
  if (!form) throw new UserError(`Holdfast cannot grant to ${request.member} by a command. Apply a manifest.`);
  return form;
}

/** It is named after its grant, so asking again for one with no condition moves its deadline. */
function manifestOf(runtime: Runtime, form: TemporaryManifest, terms: GrantTerms, until: string): Manifest {
  const { apiVersion, kind, spec, hasCondition } = form;
  const annotations = {
    ...form.annotations,
    [ANNOTATIONS.expiresAt]: until,
    [ANNOTATIONS.reason]: terms.reason,
    // Without a condition it could be the same grant as standing access, which its expiry must not revoke.
    ...(!hasCondition && { [ANNOTATIONS.adopt]: 'false' }),
  };
  const id = Buffer.from(digest([spec, form.annotations]), 'base64url')
    .toString('hex')
    .slice(0, 12);
  const metadata = { name: `temporary-${id}`, labels: { 'holdfast/temporary': 'true' }, annotations };
  const catalogue = narrowed(runtime.registry, [ALL_KINDS]);
  const options = { type: 'update', namespace: terms.namespace } as const;
  const { manifest, diagnostics } = checkDocument({ apiVersion, kind, metadata, spec }, catalogue, options);
  if (!manifest) throw new UserError(diagnostics.filter(isFault).map(describeDiagnostic).join('\n'));
  return manifest;
}
