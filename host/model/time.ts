export const NS_A_US = 1e3;
export const NS_A_MS = 1e6;
export const NS_A_SECOND = 1e9;
export const US_A_MS = 1e3;
