#include "apps/train/data/camera.h"

#include <numbers>

#include "codec/common/frame.h"

namespace nvc::train {

Wave random_wave(Rng& rng, float frequency) {
  return {{rng.normal(frequency), rng.normal(frequency)}, rng.uniform(0, 2 * std::numbers::pi_v<float>)};
}

Camera::Camera(Rng& rng, const ClipView& clip, int side, int duration, bool in_foreground)
    : clip_(clip),
      duration_(duration),
      records_screen_(clip.is_drawn && rng.chance(0.75F)),
      view_{clip.first} {
  if (clip.length > 16) stride_ += rng.pick({55, 23, 12, 10});
  first_frame_ = rng.integer(0, std::max(clip.length - 1 - stride_ * duration, 0));
  backwards_ = rng.chance(0.5F);
  const auto width = static_cast<float>(clip.first.width);
  const auto height = static_cast<float>(clip.first.height);
  // Resampling softens a picture, so some crops keep the footage's own pixels. Enlarged ones stand for 4K.
  const bool resampled = !records_screen_ && rng.chance(0.88F);
  const auto crop = static_cast<float>(side);
  if (resampled)
    zoom_ = std::min(rng.chance(0.12F) ? rng.log_uniform(0.45F, 0.85F) : rng.log_uniform(0.85F, 1.9F),
                     std::min(width, height) / crop * 1.05F);
  const auto centre = [&](float extent) {
    const float at = extent / 2 + rng.uniform(-0.5F, 0.5F) * std::max(extent - crop * zoom_, 0.0F);
    return (resampled ? at : 2 * std::round(at / 2)) - 0.5F;
  };
  view_.centre = {centre(width), centre(height)};
  if (records_screen_) {
    if (rng.chance(0.6F)) pan_.y = rng.normal(3);
    return;
  }
  mirror_ = rng.chance(0.5F) ? 1 : -1;
  angle_ = static_cast<float>(rng.pick({6, 1, 0, 1})) * std::numbers::pi_v<float> / 2;
  // Footage that was compressed before has lost fine detail.
  if (rng.chance(0.4F)) view_.sharpening = rng.uniform(0, 1.5F);
  if (resampled && rng.chance(0.3F)) angle_ += rng.normal(0.15F);
  if (resampled && (in_foreground || rng.chance(clip.length == 1 ? 0.9F : 0.4F))) move(rng, in_foreground);
}

void Camera::move(Rng& rng, bool in_foreground) {
  const bool is_fast = duration_ > 0 && rng.chance(in_foreground ? 0.5F : 0.25F);
  const float speed = is_fast ? rng.log_uniform(2, 10) : rng.log_uniform(0.08F, 3);
  pan_ = {rng.normal(speed), rng.normal(speed)};
  turn_ = rng.normal((in_foreground ? 0.003F : 0.001F) * speed);
  dolly_ = clamped(rng.normal((rng.chance(0.25F) ? 0.006F : 0.002F) * speed), -0.015F, 0.015F);
  if (rng.chance(0.5F)) shake_ = rng.uniform(0, std::min(speed, 2.0F));
  if (duration_ == 0) return;
  sway_speed_ = rng.log_uniform(0.1F, 0.7F);
  if (rng.chance(0.5F)) sway_ = {rng.normal(speed / sway_speed_), rng.normal(speed / sway_speed_)};
  if (rng.chance(0.6F)) shutter_ = rng.uniform(0.1F, 0.7F);
  if (rng.chance(0.25F)) focus_ = rng.uniform(0, 0.6F);
  if (in_foreground || rng.chance(clip_.length == 1 ? 0.7F : 0.2F)) bend(rng, in_foreground);
}

void Camera::bend(Rng& rng, bool in_foreground) {
  for (int i = 0; i < View::kRipples; ++i) {
    const bool is_fine = i + 1 == View::kRipples;
    if (i > 0 && !rng.chance(is_fine ? 0.35F : 0.7F)) continue;
    const float frequency = is_fine ? rng.log_uniform(0.1F, 0.5F) : rng.log_uniform(0.01F, 0.1F);
    const float height = rng.log_uniform(0.03F, is_fine || in_foreground ? 0.4F : 0.2F) / frequency;
    view_.ripples[i] = {random_wave(rng, frequency), {rng.normal(height), rng.normal(height)}};
    ripple_speeds_.at(i) = rng.normal(is_fine ? 0.7F : 0.25F);
  }
  if (!rng.chance(0.3F)) return;
  view_.shadows = random_wave(rng, rng.log_uniform(0.015F, 0.2F));
  view_.shade = rng.log_uniform(0.01F, 0.12F);
  shadow_speed_ = rng.normal(0.3F);
}

View Camera::at(int time, Rng& rng) const {
  View view = view_;
  if (clip_.length > 1) {
    // A clip that is too short plays to and fro.
    const int period = 2 * (clip_.length - 1);
    const int phase = (first_frame_ + stride_ * (backwards_ ? duration_ - time : time)) % period;
    view.frame.samples =
        static_cast<std::uint8_t*>(view.frame.samples) +
        std::min(phase, period - phase) * FrameLayout{view.frame.width, view.frame.height}.bytes();
  }
  const float t = static_cast<float>(time) - static_cast<float>(duration_) / 2;
  const float zoom = zoom_ * std::exp(dolly_ * t);
  const Point turned{zoom * std::cos(angle_ + turn_ * t), zoom * std::sin(angle_ + turn_ * t)};
  view.across = {mirror_ * turned.x, mirror_ * turned.y};
  view.down = {-turned.y, turned.x};
  view.centre = view.centre - moved({rng.normal(shake_), rng.normal(shake_)}, pan_, t, records_screen_);
  view.centre = moved(view.centre, sway_, std::sin(sway_speed_ * t), false);
  const Point velocity = moved(pan_, sway_, -sway_speed_ * std::cos(sway_speed_ * t), false);
  view.blur = {shutter_ * velocity.x, shutter_ * velocity.y};
  view.sharpening += rng.normal(focus_);
  for (int i = 0; i < View::kRipples; ++i) view.ripples[i].wave.phase += ripple_speeds_.at(i) * t;
  view.shadows.phase += shadow_speed_ * t;
  return view;
}

}  // namespace nvc::train
