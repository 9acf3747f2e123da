// The packer once more, for processors since about 2013. It takes a quarter less time for long records.
#pragma GCC target("avx2,bmi,bmi2")
#define FOR_AVX2
#define pack_records pack_records_avx2
#include "pack.c" // NOLINT(bugprone-suspicious-include)
