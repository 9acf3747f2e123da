#pragma once

#include "runtime.h"

bool has_script(void);
// Before the process ends or execs, which would take its agent script with it.
void await_script(void);
