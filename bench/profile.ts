export function benchmarkProfile(): void {}
