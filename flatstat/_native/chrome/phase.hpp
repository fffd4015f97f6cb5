// The letters that give the phase of a Chrome trace event. Perfetto's legacy events use the same letters.
#pragma once

#include "core/event.hpp"

namespace flatstat {

inline bool is_async(char letter) { return letter == 'b' || letter == 'e' || letter == 'n'; }
inline bool is_old_async(char letter) { return letter == 'S' || letter == 'F' || letter == 'T' || letter == 'p'; }

// Gives `kDropped` for events that make no slice, such as counters, flows, samples and object snapshots.
inline Phase phase_of(char letter) {
  if (letter == 'X') return Phase::kComplete;
  if (letter == 'B' || letter == 'b' || letter == 'S') return Phase::kBegin;
  if (letter == 'E' || letter == 'e' || letter == 'F') return Phase::kEnd;
  bool is_instant = letter == 'i' || letter == 'I' || letter == 'R' || is_async(letter) || is_old_async(letter);
  return is_instant ? Phase::kInstant : Phase::kDropped;
}

}  // namespace flatstat
