export interface Figures {
  wallMs: number;
  calls: number;
  cloudWrites: number;
  cpuMs?: number;
  /** With no request in flight and no CPU used. */
  idleMs?: number;
  peakMegabytes?: number;
  reads?: number;
  writes?: number;
}

export const whole = (value: number | undefined) =>
  value === undefined ? '' : Math.round(value).toLocaleString('en-US');
const seconds = (ms: number | undefined) => (ms === undefined ? '' : (ms / 1000).toFixed(ms < 10_000 ? 2 : 1));

/** The run whose time is the median. */
export const medianRun = (runs: Figures[]) => runs.toSorted((a, b) => a.wallMs - b.wallMs)[runs.length >> 1];

/** Gathers Markdown tables, which docs/performance.md holds as they are printed. */
export class Report {
  readonly #tables = new Map<string, string[][]>();

  add(header: string[], ...cells: string[]) {
    const rows = this.#tables.get(header.join()) ?? [header, header.map(() => '---')];
    this.#tables.set(header.join(), [...rows, cells]);
    console.error(`  ${cells.join(' | ')}`);
  }

  figures(work: string, { wallMs, cpuMs, peakMegabytes, calls, cloudWrites, reads, writes }: Figures) {
    const counts = ['Peak memory (MB)', 'Cloud calls', 'Of them writes', 'Document reads', 'Document writes'];
    this.add(
      ['Work', 'Time (s)', 'CPU (s)', ...counts],
      ...[work, seconds(wallMs), seconds(cpuMs)],
      ...[peakMegabytes, calls, cloudWrites, reads, writes].map(whole),
    );
  }

  goal(work: string, goal: string, measured: string, isMet: boolean) {
    this.add(['Work', 'Goal', 'Measured', 'Met'], work, goal, measured, isMet ? 'yes' : '**no**');
  }

  waiting(work: string, { wallMs, idleMs }: Figures, holdfastMs: number) {
    if (idleMs === undefined) return;
    this.add(
      ['Work', "Terraform's own waiting (s)", 'Share of its time', 'Holdfast is faster than the rest by'],
      ...[work, seconds(idleMs), `${whole((100 * idleMs) / wallMs)}%`],
      `${((wallMs - idleMs) / holdfastMs).toFixed(1)} times`,
    );
  }

  toString() {
    return [...this.#tables.values()]
      .map((rows) => rows.map((row) => `| ${row.join(' | ')} |`).join('\n'))
      .join('\n\n');
  }
}
