#include "apps/train/lessons/scene.h"

#include <numbers>

#include "codec/common/frame.h"

namespace nvc::train {
namespace {

enum Content { kFootage, kCaptionedFootage, kScreen, kTestPattern };

Colour random_colour(Dice& dice, float luma) {
  const float saturation = dice.chance(0.5F) ? 0 : dice.log_uniform(4, 127);
  return {luma, 128 + saturation * dice.uniform(-1, 1), 128 + saturation * dice.uniform(-1, 1)};
}

float light_or_dark(Dice& dice, bool light) {
  const std::array<float, 3> darks = {0, 16, dice.uniform(16, 120)};
  const std::array<float, 3> lights = {255, 235, dice.uniform(130, 235)};
  return (light ? lights : darks).at(dice.pick({1, 3, 4}));
}

Point moved(const Point& from, const Point& velocity, float time, bool whole_pixels) {
  const Point to{from.x + velocity.x * time, from.y + velocity.y * time};
  return whole_pixels ? Point{std::round(to.x), std::round(to.y)} : to;
}

}  // namespace

Scene::Scene(Dice& dice, const Reel& reel, int side, int duration)
    : reel_(reel), side_(static_cast<float>(side)), duration_(duration) {
  const int content = dice.pick({88, 3, 6, 3});
  is_pattern_ = content == kTestPattern;
  if (content == kFootage || content == kCaptionedFootage) film(dice);
  if (content == kCaptionedFootage)
    add_panel(dice, dice.chance(0.7F) ? Pattern::kText : Pattern::kLines, false,
              dice.chance(0.6F) ? 0 : dice.uniform());
  if (content == kScreen) {
    for (int i = 0, count = dice.integer(1, kMaxPanels); i < count; ++i)
      add_panel(dice, static_cast<Pattern>(dice.pick({55, 20, 3, 9, 12, 1})), i == 0, 1);
  }
  if (is_pattern_) add_panel(dice, static_cast<Pattern>(dice.pick({0, 0, 3, 2, 1, 5})), true, 1);
  if (duration > 0 && dice.chance(0.03F)) {
    fade_ = dice.uniform(-1, 1) / static_cast<float>(duration);
    fade_level_ = dice.chance(0.75F) ? 16 : 235;
  }
}

void Scene::film(Dice& dice) {
  shot_.frame = reel_.first;
  first_frame_ = dice.integer(0, std::max(reel_.length - 1 - duration_, 0));
  backwards_ = dice.chance(0.5F);
  mirror_ = dice.chance(0.5F) ? 1 : -1;
  angle_ = static_cast<float>(dice.pick({6, 1, 0, 1})) * std::numbers::pi_v<float> / 2;
  const auto width = static_cast<float>(reel_.first.width);
  const auto height = static_cast<float>(reel_.first.height);
  // Resampling softens a picture, so some crops keep the footage's own pixels.
  const bool resampled = dice.chance(0.88F);
  if (resampled) zoom_ = std::min(dice.log_uniform(0.85F, 1.9F), std::min(width, height) / side_ * 1.05F);
  const auto centre = [&](float extent) {
    const float at = extent / 2 + dice.uniform(-0.5F, 0.5F) * std::max(extent - side_ * zoom_, 0.0F);
    return (resampled ? at : 2 * std::round(at / 2)) - 0.5F;
  };
  shot_.centre = {centre(width), centre(height)};
  if (resampled) move_camera(dice);
  grade(dice);
}

void Scene::move_camera(Dice& dice) {
  if (dice.chance(0.3F)) angle_ += dice.normal(0.15F);
  if (!dice.chance(reel_.length > 1 ? 0.35F : 0.9F)) return;
  const float speed = dice.log_uniform(0.08F, 2);
  pan_ = {dice.normal(speed), dice.normal(speed)};
  turn_ = dice.normal(0.001F * speed);
  dolly_ = dice.normal(0.002F * speed);
  if (dice.chance(0.5F)) shake_ = dice.uniform(0, speed);
}

// Footage that was compressed before has lost fine detail, most of all in its chroma, and noise, so some is
// put back.
void Scene::grade(Dice& dice) {
  if (dice.chance(0.4F)) shot_.sharpening = dice.uniform(0, 1.5F);
  if (dice.chance(0.7F)) shot_.noise = 3.5F * std::pow(dice.uniform(), 2.0F);
  shot_.chroma_noise = shot_.noise * dice.uniform(0.1F, 0.9F);
  if (dice.chance(0.2F)) {
    const float strength = dice.log_uniform(4, 24);
    shot_.dye = {dice.normal(strength), dice.normal(strength)};
    shot_.dye_frequency = dice.log_uniform(0.012F, 0.06F);
    shot_.dye_phase = dice.uniform(0, 2 * std::numbers::pi_v<float>);
  }
  shot_.gain = dice.log_uniform(0.74F, 1.16F);
  shot_.lift = dice.uniform(-12, 12);
  const float saturation = dice.log_uniform(0.67F, dice.chance(0.25F) ? 2.5F : 1.35F);
  const float hue = dice.normal(0.5F);
  shot_.tint = {saturation * std::cos(hue), saturation * std::sin(hue)};
}

void Scene::add_panel(Dice& dice, Pattern pattern, bool whole_picture, float opacity) {
  PanelMotion& motion = panel_motions_.at(shot_.panel_count);
  Panel& panel = shot_.panels[shot_.panel_count++];
  const bool light = dice.chance(0.55F);
  const auto length = [&](float low, float high) { return std::round(side_ * dice.uniform(low, high)); };
  panel = {.pattern = pattern,
           .corner = whole_picture ? Point{} : Point{length(-0.2F, 0.7F), length(-0.2F, 0.7F)},
           .extent = whole_picture ? Point{side_, side_} : Point{length(0.2F, 1), length(0.1F, 0.8F)},
           .scroll = {length(-0.3F, 0), length(-1, 0)},
           .paper = random_colour(dice, light_or_dark(dice, light)),
           .ink = random_colour(dice, light_or_dark(dice, !light)),
           .accent = random_colour(dice, dice.uniform(40, 210)),
           .opacity = opacity,
           .size = std::round(dice.log_uniform(10, 44)),
           .softness = dice.chance(0.15F) ? 0.01F : dice.uniform(0.8F, 1.4F),
           .seed = dice.bits()};
  panel.stroke = std::max(1.0F, panel.size * dice.log_uniform(0.04F, 0.13F));
  if (pattern == Pattern::kLines) panel.scroll = {};
  if (pattern == Pattern::kChecks) panel.size = std::floor(dice.log_uniform(1, 33));
  if (pattern == Pattern::kNoise) {
    panel.size = dice.chance(0.8F) ? 1 : 2;
    motion.flickers = dice.chance(0.7F);
  }
  if (is_pattern_ && (pattern == Pattern::kNoise || pattern == Pattern::kChecks) && dice.chance(0.5F)) {
    panel.paper = {0, dice.chance(0.5F) ? 0.0F : 255.0F, dice.chance(0.5F) ? 0.0F : 255.0F};
    panel.ink = {255, 255 - panel.paper.u, 255 - panel.paper.v};
  }
  // Chroma is the mean of four pixels, so noise in it has to be added afterwards.
  if (is_pattern_ && pattern == Pattern::kNoise && dice.chance(0.4F))
    shot_.noise = shot_.chroma_noise = dice.log_uniform(4, 100);

  const float speed = dice.log_uniform(0.3F, 6);
  const int movement = dice.pick({4, 3, 1, whole_picture ? 0.0 : 2.0});
  if (movement == 1) motion.scroll = {0, dice.normal(speed)};
  if (movement == 2) motion.scroll = {dice.normal(speed), dice.chance(0.5F) ? 0 : dice.normal(speed)};
  if (movement == 3) motion.drift = {dice.normal(speed), dice.normal(speed)};
  motion.whole_pixels = dice.chance(0.85F);
  if (dice.chance(0.4F)) motion.typing = dice.log_uniform(0.2F, 3);
}

Shot Scene::at(int time, Dice& dice) const {
  Shot shot = shot_;
  shot.seed = dice.bits();
  if (shot.frame.samples != nullptr && reel_.length > 1) {
    // A clip that is too short plays to and fro.
    const int period = 2 * (reel_.length - 1);
    const int phase = (first_frame_ + (backwards_ ? duration_ - time : time)) % period;
    shot.frame.samples =
        static_cast<std::uint8_t*>(shot.frame.samples) +
        std::min(phase, period - phase) * FrameLayout{shot.frame.width, shot.frame.height}.bytes();
  }
  const float t = static_cast<float>(time) - static_cast<float>(duration_) / 2;
  const float zoom = zoom_ * std::exp(dolly_ * t);
  const Point turned{zoom * std::cos(angle_ + turn_ * t), zoom * std::sin(angle_ + turn_ * t)};
  shot.across = {mirror_ * turned.x, mirror_ * turned.y};
  shot.down = {-turned.y, turned.x};
  shot.centre = moved(shot.centre - Point{dice.normal(shake_), dice.normal(shake_)}, pan_, t, false);
  for (int i = 0; i < shot.panel_count; ++i) {
    Panel& panel = shot.panels[i];
    const PanelMotion& motion = panel_motions_.at(i);
    panel.corner = moved(panel.corner, motion.drift, t, motion.whole_pixels);
    panel.scroll = moved(panel.scroll, motion.scroll, t, motion.whole_pixels);
    panel.typed = motion.typing * static_cast<float>(duration_ - time);
    if (motion.flickers) panel.seed = dice.bits();
  }
  const float faded = fade_ * static_cast<float>(fade_ > 0 ? time : time - duration_);
  shot.gain *= 1 - faded;
  shot.lift += faded * (fade_level_ - 128 - shot.lift);
  shot.tint = {shot.tint.x * (1 - faded), shot.tint.y * (1 - faded)};
  return shot;
}

}  // namespace nvc::train
