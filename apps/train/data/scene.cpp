#include "apps/train/data/scene.h"

#include <numbers>

namespace nvc::train {
namespace {

enum Content { kFootage, kCaptionedFootage, kScreen, kTestPattern };

Colour random_colour(Rng& rng, float luma) {
  const float saturation = rng.chance(0.5F) ? 0 : rng.log_uniform(4, 127);
  return {luma, 128 + saturation * rng.uniform(-1, 1), 128 + saturation * rng.uniform(-1, 1)};
}

float light_or_dark(Rng& rng, bool light) {
  const std::array<float, 3> darks = {0, 16, rng.uniform(16, 120)};
  const std::array<float, 3> lights = {255, 235, rng.uniform(130, 235)};
  return (light ? lights : darks).at(rng.pick({1, 3, 4}));
}

Matte random_matte(Rng& rng) {
  const float frequency = rng.log_uniform(0.008F, 0.08F);
  Matte matte{.level = rng.uniform(-1.8F, -0.2F),
              .key = rng.chance(0.35F) ? rng.normal(0.02F) : 0,
              .steepness = 1 / (frequency * rng.log_uniform(1.5F, 10)),
              .peak = rng.chance(0.1F) ? rng.uniform(0.1F, 0.7F) : 1};
  for (int i = 0; i < Matte::kWaves; ++i)
    matte.waves[i] = random_wave(rng, frequency * (i < 3 ? 1.0F : 5.0F));
  return matte;
}

}  // namespace

Scene::Scene(Rng& rng, const ClipView& clip, const ClipView& other, int side, int duration)
    : side_(static_cast<float>(side)), duration_(duration) {
  const int content = rng.pick({91, 3, 4, 2});
  is_pattern_ = content == kTestPattern;
  if (content == kFootage || content == kCaptionedFootage) film(rng, clip, other);
  if (content == kCaptionedFootage)
    add_panel(rng, rng.chance(0.7F) ? Pattern::kText : Pattern::kLines, false,
              rng.chance(0.6F) ? 0 : rng.uniform());
  if (content == kScreen) {
    for (int i = 0, count = rng.integer(1, kMaxPanels); i < count; ++i)
      add_panel(rng, static_cast<Pattern>(rng.pick({55, 20, 3, 9, 12, 1})), i == 0, 1);
  }
  if (is_pattern_) add_panel(rng, static_cast<Pattern>(rng.pick({0, 0, 3, 2, 1, 5})), true, 1);
  if (!is_pattern_ && rng.chance(0.025F)) {
    shot_.high_pass = rng.log_uniform(0.15F, 1);
    shot_.noise *= shot_.high_pass;
    shot_.lift = shot_.chroma_noise = 0;
    shot_.dye = {};
  } else if (duration > 0 && rng.chance(0.04F)) {
    fade_ = rng.uniform(-1, 1) / static_cast<float>(duration);
    fade_level_ = rng.chance(0.75F) ? 16 : 235;
  }
}

void Scene::film(Rng& rng, const ClipView& clip, const ClipView& other) {
  const auto side = static_cast<int>(side_);
  if (background_.emplace(rng, clip, side, duration_).records_screen()) return;
  grade(rng);
  if (duration_ == 0 || other.is_drawn || !rng.chance(clip.length > 1 ? 0.3F : 0.7F)) return;
  shot_.foreground_count = rng.chance(0.4F) ? 2 : 1;
  for (int i = 0; i < shot_.foreground_count; ++i) {
    foregrounds_.emplace_back(rng, other, side, duration_, true);
    shot_.foregrounds[i].matte = random_matte(rng);
  }
}

// Footage that was compressed before has lost fine detail, most of all in its chroma, and noise, so some is
// put back.
void Scene::grade(Rng& rng) {
  if (rng.chance(0.7F)) shot_.noise = 3.5F * std::pow(rng.uniform(), 2.0F);
  if (rng.chance(0.3F)) shot_.grain = rng.uniform(0, 0.8F);
  shot_.noise /= 1 + shot_.grain * shot_.grain;
  shot_.chroma_noise = shot_.noise * rng.uniform(0.1F, 0.9F);
  if (rng.chance(0.2F)) {
    const float strength = rng.log_uniform(4, 24);
    shot_.dye = {rng.normal(strength), rng.normal(strength)};
    shot_.dye_frequency = rng.log_uniform(0.012F, 0.06F);
    shot_.dye_phase = rng.uniform(0, 2 * std::numbers::pi_v<float>);
  }
  shot_.gain = rng.log_uniform(0.74F, 1.16F);
  shot_.lift = rng.uniform(-12, 12);
  float saturation = rng.log_uniform(0.67F, rng.chance(0.25F) ? 2.5F : 1.35F);
  if (rng.chance(0.07F)) {
    // Dark, with black where it was.
    shot_.gain = rng.log_uniform(0.2F, 0.7F);
    shot_.lift = (shot_.gain - 1) * 112;
    saturation *= shot_.gain;
  }
  if (rng.chance(0.03F)) saturation = shot_.chroma_noise = 0;
  if (rng.chance(0.15F)) flicker_ = rng.log_uniform(0.001F, 0.015F);
  const float hue = rng.normal(0.5F);
  shot_.tint = {saturation * std::cos(hue), saturation * std::sin(hue)};
}

void Scene::add_panel(Rng& rng, Pattern pattern, bool whole_picture, float opacity) {
  PanelMotion& motion = panel_motions_.at(shot_.panel_count);
  Panel& panel = shot_.panels[shot_.panel_count++];
  const bool light = rng.chance(0.55F);
  const auto length = [&](float low, float high) { return std::round(side_ * rng.uniform(low, high)); };
  panel = {.pattern = pattern,
           .corner = whole_picture ? Point{} : Point{length(-0.2F, 0.7F), length(-0.2F, 0.7F)},
           .extent = whole_picture ? Point{side_, side_} : Point{length(0.2F, 1), length(0.1F, 0.8F)},
           .scroll = {length(-0.3F, 0), length(-1, 0)},
           .paper = random_colour(rng, light_or_dark(rng, light)),
           .ink = random_colour(rng, light_or_dark(rng, !light)),
           .accent = random_colour(rng, rng.uniform(40, 210)),
           .opacity = opacity,
           .size = std::round(rng.log_uniform(10, 44)),
           .softness = rng.chance(0.15F) ? 0.01F : rng.uniform(0.8F, 1.4F),
           .seed = rng.bits()};
  panel.stroke = std::max(1.0F, panel.size * rng.log_uniform(0.04F, 0.13F));
  if (pattern == Pattern::kLines) panel.scroll = {};
  if (pattern == Pattern::kChecks) panel.size = std::floor(rng.log_uniform(1, 33));
  if (pattern == Pattern::kNoise) {
    panel.size = rng.chance(0.8F) ? 1 : 2;
    motion.flickers = rng.chance(0.7F);
  }
  if (is_pattern_ && (pattern == Pattern::kNoise || pattern == Pattern::kChecks) && rng.chance(0.5F)) {
    panel.paper = {0, rng.chance(0.5F) ? 0.0F : 255.0F, rng.chance(0.5F) ? 0.0F : 255.0F};
    panel.ink = {255, 255 - panel.paper.u, 255 - panel.paper.v};
  }
  // Chroma is the mean of four pixels, so noise in it has to be added afterwards.
  if (is_pattern_ && pattern == Pattern::kNoise && rng.chance(0.4F))
    shot_.noise = shot_.chroma_noise = rng.log_uniform(4, 100);

  const float speed = rng.log_uniform(0.3F, 6);
  const int movement = rng.pick({4, 3, 1, whole_picture ? 0.0 : 2.0});
  if (movement == 1) motion.scroll = {0, rng.normal(speed)};
  if (movement == 2) motion.scroll = {rng.normal(speed), rng.chance(0.5F) ? 0 : rng.normal(speed)};
  if (movement == 3) motion.drift = {rng.normal(speed), rng.normal(speed)};
  motion.whole_pixels = rng.chance(0.85F);
  if (rng.chance(0.4F)) motion.typing = rng.log_uniform(0.2F, 3);
}

Shot Scene::at(int time, Rng& rng) const {
  Shot shot = shot_;
  shot.seed = rng.bits();
  if (background_) shot.background = background_->at(time, rng);
  for (int i = 0; i < shot.foreground_count; ++i) shot.foregrounds[i].view = foregrounds_[i].at(time, rng);
  const float t = static_cast<float>(time) - static_cast<float>(duration_) / 2;
  for (int i = 0; i < shot.panel_count; ++i) {
    Panel& panel = shot.panels[i];
    const PanelMotion& motion = panel_motions_.at(i);
    panel.corner = moved(panel.corner, motion.drift, t, motion.whole_pixels);
    panel.scroll = moved(panel.scroll, motion.scroll, t, motion.whole_pixels);
    panel.typed = motion.typing * static_cast<float>(duration_ - time);
    if (motion.flickers) panel.seed = rng.bits();
  }
  const float faded = fade_ * static_cast<float>(fade_ > 0 ? time : time - duration_) + rng.normal(flicker_);
  shot.gain *= 1 - faded;
  shot.lift += faded * (fade_level_ - 128 - shot.lift);
  shot.tint = {shot.tint.x * (1 - faded), shot.tint.y * (1 - faded)};
  return shot;
}

}  // namespace nvc::train
