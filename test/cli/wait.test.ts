import { expect, onTestFinished, test, vi } from 'vitest';
import { waitUntil } from '../../shared/operations/wait.js';

test('a long wait reports its progress and draws no warning from Node', async () => {
  const warn = vi.spyOn(process, 'emitWarning');
  onTestFinished(() => warn.mockRestore());
  let reports = 0;
  const clock = { now: () => 0, timeout: () => AbortSignal.timeout(1) };
  const drain = () => vi.waitUntil(() => reports >= 15, { interval: 1, timeout: 5000 });
  const installation = { runtime: { clock }, embedded: true, drain };
  const progress = async () => (reports < 15 ? { done: reports, total: 15, unit: 'targets' } : undefined);
  expect(await waitUntil(installation, { timeoutMs: 60_000, onProgress: () => reports++ }, progress)).toBe(true);
  expect(warn).not.toHaveBeenCalled();
});
