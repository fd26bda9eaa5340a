// Read only by clangd, before a kernel.h.
//
// clangd cannot know the members of an `auto& op`. So here `forward(auto& op` is read as
// taking the `op` of the forward pass in float32.
#pragma once

#include "arguments.h"

#if defined(OPSMITH_EDITOR_OP)
#define OPSMITH_EDITOR_auto OPSMITH_EDITOR_OP
#define OPSMITH_EDITOR_const const
#define OPSMITH_EDITOR_Op Op
#define forward(...) forward(OPSMITH_EDITOR_##__VA_ARGS__)
#endif

#if defined(OPSMITH_EDITOR_FINISH_OP)
#define OPSMITH_FINISH_auto OPSMITH_EDITOR_FINISH_OP
#define OPSMITH_FINISH_const const
#define finish(...) finish(OPSMITH_FINISH_##__VA_ARGS__)
#endif
