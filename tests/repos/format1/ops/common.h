// Opsmith format 1
#pragma once

#include "opsmith/base.h"

OP_FN auto halved(auto x) { return x / 2; }
