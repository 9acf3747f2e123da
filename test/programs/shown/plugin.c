void NAME(void *unused) { (void)unused; }
