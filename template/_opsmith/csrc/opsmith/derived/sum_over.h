// op.sum_over(body) means the same as a plain `for`. GPU threads can share that loop only if the
// body changes nothing but the outputs and its own variables.
//
// C++ cannot ask a lambda what it changes, so sum_over is a macro, and the body's text is read at
// compile time. Whatever is not plainly harmless keeps the loop in one thread, which is always
// right:
//
//   [&](Index c) { auto d = op.a(n, c) - mean; op.out += square(d); }    shared
//   [&](Index c) { total += op.w(c); }                                   one thread
//   [&](Index c) { helper(c); }                                          one thread
#pragma once

#include <string_view>

#include "opsmith/base.h"

namespace opsmith::detail::derived {

class BodyText {
 public:
  constexpr explicit BodyText(std::string_view text) : rest_(text) {}

  constexpr bool can_be_shared() {
    if (!rest_.starts_with('[')) return false;  // a lambda that was written elsewhere
    while (advance()) {
      if (token_ == "->" || (token_ == "[" && is_own(last_))) return false;  // through a pointer
      if (token_ == "{") ++depth_;
      if (token_ == "for")
        ++depth_, loop_brackets_[depth_ % kMost] = brackets_ + 1;  // its variable is its own
      if (token_ == "}") --depth_;
      if (is_among(token_, " ; } ") && !in_loop_header()) end_statement();
      if (token_ == "(" && is_name(last_) && !is_harmless_call()) return false;
      const bool starts_lambda = last_ == "]" && is_among(before_last_, " [ & = ");
      if (token_ == "(" && is_among(last_, " ] } ) > ") && !starts_lambda) return false;  // a call?
      if (token_ == "=" && is_name(last_) && is_type(before_last_)) {
        declare(last_);
      } else if (is_among(token_, " ++ -- ")) {
        if (!is_own(is_name(last_) ? last_ : peek())) return false;
      } else if (is_among(token_, " = += -= *= /= %= &= |= ^= <<= >>= ") && last_ != "[") {
        if (!adds_to_output() && !(is_own(last_) && starts_operand(before_last_))) return false;
      }
    }
    return true;
  }

 private:
  struct Variable {
    std::string_view name;
    int depth;
  };

  static constexpr bool is_letter(char c) {
    return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
  }
  static constexpr bool is_name(std::string_view token) {
    return !token.empty() && is_letter(token[0]);
  }
  static constexpr bool is_type(std::string_view token) {
    return is_among(token, " auto Index int bool ");
  }
  static constexpr bool starts_operand(std::string_view token) {
    return is_among(token, " ; { } ) , else ");
  }

  // `words` has a space on each side of each word.
  static constexpr bool is_among(std::string_view token, std::string_view words) {
    for (auto at = words.find(token); !token.empty() && at != words.npos;
         at = words.find(token, at + 1)) {
      if (words[at - 1] == ' ' && words[at + token.size()] == ' ') return true;
    }
    return false;
  }

  constexpr std::string_view peek() const {
    const auto start = rest_.find_first_not_of(' ');
    if (start == rest_.npos) return {};
    const std::string_view text = rest_.substr(start);
    std::size_t length = 0;
    while (length < text.size() && is_letter(text[length])) ++length;
    if (length > 0) return text.substr(0, length);
    if (is_among(text.substr(0, 3), " <<= >>= ")) return text.substr(0, 3);
    const bool is_pair =
        is_among(text.substr(0, 2), " ++ -- += -= *= /= %= &= |= ^= == != <= >= -> :: ");
    return text.substr(0, is_pair ? 2 : 1);
  }

  constexpr bool advance() {
    before_last_ = last_, last_ = token_, token_ = peek();
    if (token_.empty()) return false;
    rest_.remove_prefix(rest_.find(token_) + token_.size());
    // A root is the first name of a chain such as op.out.padded(i, j), at one depth of brackets.
    if (token_ == "(" && brackets_++ < kMost) roots_[brackets_] = {};
    if (token_ == ")") --brackets_;
    if ((is_name(token_) || token_ == ";") && last_ != "." && brackets_ <= kMost)
      roots_[brackets_] = token_;
    return true;
  }

  constexpr std::string_view root(int outwards) const {
    return brackets_ - outwards <= kMost ? roots_[brackets_ - outwards] : "";
  }
  constexpr bool adds_to_output() const { return root(0) == "op" && last_ != "]"; }

  constexpr bool is_harmless_call() const {
    if (before_last_ == ".") return root(1) == "op";
    return is_among(
        last_,
        " if for while Index int bool detach share cdiv abs sign square reciprocal sqrt "
        "rsqrt cbrt pow hypot exp exp2 expm1 log log2 log10 log1p logaddexp erf erfc sin "
        "cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh floor ceil trunc "
        "round frac fmod remainder copysign where max min maximum minimum clamp lerp relu "
        "leaky_relu elu sigmoid logsigmoid softplus silu gelu gelu_tanh mish isnan isinf "
        "isfinite ");
  }

  constexpr void declare(std::string_view name) {
    if (count_ < kMost) variables_[count_++] = {name, depth_};
  }
  constexpr bool in_loop_header() const {
    return loop_brackets_[depth_ % kMost] == brackets_ && brackets_ > 0;
  }
  constexpr void end_statement() {
    while (loop_brackets_[depth_ % kMost] > 0) loop_brackets_[depth_-- % kMost] = 0;
    while (count_ > 0 && variables_[count_ - 1].depth > depth_) --count_;
  }
  constexpr bool is_own(std::string_view name) const {
    for (int i = 0; i < count_; ++i) {
      if (variables_[i].name == name) return true;
    }
    return false;
  }

  static constexpr int kMost = 32;
  std::string_view rest_, token_, last_, before_last_;
  std::string_view roots_[kMost + 1] = {};
  int loop_brackets_[kMost] = {};  // at a depth that a `for` opened, that of its header
  Variable variables_[kMost] = {};
  int count_ = 0, depth_ = 0, brackets_ = 0;
};

}  // namespace opsmith::detail::derived

// An op's glue defines sum_over as this, which then sees the user's own macros expanded.
#define OPSMITH_SUM_OVER(...)                                                                   \
  _sum_over(                                                                                    \
      std::bool_constant<::opsmith::detail::derived::BodyText(#__VA_ARGS__).can_be_shared()>{}, \
      __VA_ARGS__)
