#pragma once

#include <stdint.h>

// Where the first `://` is from `start` on, in UTF-8, UTF-16 or UTF-32, or else `size`.
uint32_t find_scheme_end(const uint8_t *bytes, uint32_t start, uint32_t size);
