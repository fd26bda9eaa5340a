// What a hand-written cpu.cpp includes.
#pragma once

#include "opsmith/core/cpu.h"
#include "opsmith/core/handwritten.h"
