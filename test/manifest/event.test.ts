import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { UserError } from '../../shared/errors.js';
import { decodeEvent, encodeBatch } from '../../shared/manifest/event.js';
import { LIMITS } from '../../shared/manifest/limits.js';
import { apiVersion, pass, registry } from './kinds.js';

const decode = (body: unknown, attributes = {}) =>
  decodeEvent({ data: typeof body === 'string' ? body : JSON.stringify(body), attributes }, registry);

describe('decoding', () => {
  it('takes create and update alike as the desired state', () => {
    for (const type of ['create', 'update']) {
      expect(decode({ type, resource: pass() })).toEqual({
        type: 'update',
        resources: [pass()],
        invalid: [],
        warnings: [],
      });
    }
  });

  it('takes manifests without an envelope, and their type from an attribute', () => {
    expect(decode(`${stringify(pass('a'))}---\n${stringify(pass('b'))}`).resources).toEqual([pass('a'), pass('b')]);
    expect(decode([pass()])).toMatchObject({ type: 'update', resources: [pass()] });
    expect(decode({ apiVersion: 'v1', kind: 'List', items: [pass()] }, { type: 'delete' }).type).toBe('delete');
  });

  it('needs only an identity to delete, and keeps only the deletion policy', () => {
    const bare = { apiVersion, kind: 'DoorPass', metadata: { name: 'a' } };
    const { resources } = decode({
      type: 'delete',
      resources: [bare, pass('b', { door: 7, deletionPolicy: 'Orphan' })],
    });
    expect(resources).toEqual([pass('a', {}), pass('b', { deletionPolicy: 'Orphan' })]);
  });

  it('refuses a delete whose deletion policy is misspelt', () => {
    const annotations = { 'holdfast/deletion-policy': 'abandn' };
    const event = decode({ type: 'delete', resources: [pass('a', {}, { annotations })] });
    expect(event).toMatchObject({ resources: [], invalid: [expect.stringContaining('write "delete" or "abandon"')] });
  });

  it('counts the good resources of a list, and gives one sentence for each bad one', () => {
    const event = decode({ type: 'update', resources: [pass('a'), pass('b', { dor: 'x' }), 7] });
    expect(event.resources).toEqual([pass('a')]);
    expect(event.invalid).toEqual([
      expect.stringMatching(/^resource 2: DoorPass b: spec.door: .*required.*did you mean "door"/),
      expect.stringMatching(/^resource 3: not a manifest/),
    ]);
  });

  it('takes neither of two differing resources with one identity', () => {
    const event = decode({ type: 'update', resources: [pass('a'), pass('a', { door: 'back' })] });
    expect(event).toMatchObject({ resources: [], invalid: [expect.stringContaining('declared differently')] });
  });

  it('fills no variable', () => {
    const resource = pass('a', { door: 'x', holders: [{ member: '${PATH?}' }] });
    expect(decode({ type: 'update', resource }).resources).toEqual([resource]);
  });

  const event = { type: 'update', resources: [pass()] };
  it.each([
    ['text', 'hello', /holds no event and no manifest; send JSON/],
    ['nothing', '', /holds no event/],
    ['cut-off JSON', '{"type": "update", "resource": {', /line 1: not valid YAML or JSON/],
    ['no type', { resource: pass() }, /type: write "create" or "update" or "delete"/],
    ['no resource', { type: 'update' }, /either "resource" or "resources"/],
    ['a misspelt field', { ...event, prun: true }, /did you mean "prune"/],
    ['a prune with no set', { ...event, prune: true }, /needs the "set"/],
    ['a delete that prunes', { ...event, type: 'delete', set: 'a', prune: true }, /cannot prune/],
    ['a time with no zone', { ...event, time: '2030-01-01T00:00:00' }, /RFC 3339/],
    ['a part past the last', { ...event, batch: { id: 'a', part: 3, of: 2 } }, /greater than "of"/],
    ['a set with a slash', { ...event, set: '../a' }, /set: use 1 to 128/],
    ['too many manifests', { ...event, resources: Array(501).fill(pass()) }, /manifests per message \(500\)/],
    ['too many bytes', ' '.repeat(LIMITS.messageBytes.max + 1), /message size \(1 MB\)/],
    ['deep nesting', `${'['.repeat(200_000)}${']'.repeat(200_000)}`, /nesting depth \(64\)/],
  ])('refuses a message with %s', (_, body, message) => {
    expect(() => decode(body)).toThrow(message);
    expect(() => decode(body)).toThrow(UserError);
  });

  it('refuses a type that contradicts the attribute', () => {
    expect(() => decode(event, { type: 'delete' })).toThrow(/remove one/);
  });

  it('throws nothing but a UserError, whatever arrives', () => {
    const text = stringify({ type: 'update', resources: [pass()] });
    const damaged = fc
      .tuple(fc.nat(text.length), fc.string({ unit: fc.constantFrom(...'&*!<:-[]{}"\n\t ?|%a') }))
      .map(([at, noise]) => text.slice(0, at) + noise + text.slice(at));
    const survives = (data: string) => {
      try {
        decode(data);
      } catch (error) {
        expect(error).toBeInstanceOf(UserError);
      }
    };
    fc.assert(fc.property(fc.oneof(fc.json(), damaged), survives), { seed: 1, numRuns: 1000 });
  });
});

describe('encoding', () => {
  it('carries every option through', () => {
    const options = { time: 1e12, set: 's', prune: true, takeOver: true, objects: 'observe', actor: 'ci' } as const;
    const [message] = encodeBatch('update', [pass()], { ...options, confirm: ['mass-prune'], batchId: 'b' });
    expect(decode(message.data)).toMatchObject({
      ...options,
      confirm: ['mass-prune'],
      batch: { id: 'b', part: 1, of: 1 },
    });
  });

  it.each([
    ['count', 1001, 1, 3],
    ['size', 12, 100_000, 3],
    ['nothing', 0, 1, 1],
  ])('splits by %s and keeps the order', (_, count, length, parts) => {
    const spec = { door: 'a', holders: [{ member: 'é'.repeat(length) }] };
    const manifests = Array.from({ length: count }, (_, index) => pass(`p${index}`, spec));
    const events = encodeBatch('update', manifests, { batchId: 'b' }).map(({ data }) => decode(data));
    expect(events.flatMap(({ resources }) => resources)).toEqual(manifests);
    expect(events.map(({ batch }) => batch)).toEqual(
      events.map((_, index) => ({ id: 'b', part: index + 1, of: parts })),
    );
  });

  it('refuses options that the receiver would refuse', () => {
    expect(() => encodeBatch('update', [], { batchId: 'b', prune: true })).toThrow(/needs the "set"/);
  });
});

it('counts the tokens of a YAML message as a whole', () => {
  const data = `# not JSON\n[${'[[[[[[[[[[]]]]]]]]]],'.repeat(10_000)}]`;
  expect(() => decode(data)).toThrow(/past the limit on YAML tokens/);
});
