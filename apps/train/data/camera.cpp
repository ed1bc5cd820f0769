#include "apps/train/data/camera.h"

#include <numbers>

#include "codec/common/frame.h"

namespace nvc::train {

Camera::Camera(Rng& rng, const ClipView& clip, int side, int duration)
    : clip_(clip),
      duration_(duration),
      records_screen_(clip.is_drawn && rng.chance(0.75F)),
      view_{clip.first} {
  if (2 * duration < clip.length && rng.chance(0.25F)) stride_ = 2;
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
  if (resampled) move(rng);
}

void Camera::move(Rng& rng) {
  const bool is_photo = clip_.length == 1;
  if (rng.chance(0.3F)) angle_ += rng.normal(0.15F);
  if (!rng.chance(is_photo ? 0.9F : 0.4F)) return;
  const float speed = rng.log_uniform(0.08F, 4);
  pan_ = {rng.normal(speed), rng.normal(speed)};
  turn_ = rng.normal(0.001F * speed);
  dolly_ = clamped(rng.normal((rng.chance(0.25F) ? 0.006F : 0.002F) * speed), -0.015F, 0.015F);
  if (rng.chance(0.5F)) shake_ = rng.uniform(0, std::min(speed, 2.0F));
  if (duration_ == 0 || !rng.chance(is_photo ? 0.6F : 0.2F)) return;
  const float frequency = rng.log_uniform(0.01F, 0.1F);
  const float height = rng.log_uniform(0.02F, 0.15F) / frequency;
  view_.ripple = {rng.normal(height), rng.normal(height)};
  view_.ripple_frequency = {rng.normal(frequency), rng.normal(frequency)};
  view_.ripple_phase = rng.uniform(0, 2 * std::numbers::pi_v<float>);
  ripple_speed_ = rng.normal(0.15F);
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
  view.ripple_phase += ripple_speed_ * t;
  return view;
}

}  // namespace nvc::train
