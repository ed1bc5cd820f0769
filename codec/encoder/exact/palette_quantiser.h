// Makes the palette model lossy: it thins each plane's values to a few levels before they are coded. A value
// always gets the same level, so whatever repeats in the source still repeats.
#pragma once

#include "codec/encoder/exact/mode_choice.h"

namespace nvc {

class PaletteQuantiser {
 public:
  // Fits the levels to the map's palette blocks. `step` is in 8-bit values. While that stays about the same
  // they only gain the values that turn out to be common, since new levels would waste what the model has
  // learnt.
  void adapt(const ExactSources& sources, const ExactMap& map, float step);
  // What to ask of those blocks, and of overlays, whose own step is `overlay_step`. A sample that a reference
  // has already is taken as it was decoded there. The result refers to the quantiser, the sources and the
  // map.
  [[nodiscard]] ExactTarget target(const ExactSources& sources, const ExactMap& map,
                                   float overlay_step) const;

 private:
  float step_ = 0;
  std::vector<std::vector<std::uint16_t>> levels_;  // by plane and value
};

}  // namespace nvc
