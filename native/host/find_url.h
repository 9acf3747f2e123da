#pragma once

#include <stdint.h>

// Where the first `://` is from `start` on, or else `size`.
uint32_t find_scheme_end(const uint8_t *bytes, uint32_t start, uint32_t size);
