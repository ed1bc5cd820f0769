// What the elements share.
#pragma once

#include <gst/video/video.h>
#include <nvc/nvc.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace nvc::gst {

// Of an .nvc file, and of its video's packets, whose codec_data is libnvc's extradata.
constexpr const char* kFileCaps = "video/x-nvc";
constexpr const char* kPacketCaps = "video/x-nvc-packets";

GType demuxer_type();
GType decoder_type();
GType encoder_type();

template <auto kDestroy>
struct Destroy {
  void operator()(auto* pointer) const { kDestroy(pointer); }
};
template <class T, auto kDestroy>
using Owned = std::unique_ptr<T, Destroy<kDestroy>>;
inline void unref(void* object) { gst_mini_object_unref(GST_MINI_OBJECT_CAST(object)); }
// One reference to a buffer, an event, caps or the like.
template <class T>
using Shared = Owned<T, unref>;
using OwnedBuffer = Shared<GstBuffer>;

// A GObject whose state is a C++ object, made from a pointer to the element.
template <class Base, class BaseClass, class State>
struct Element {
  Base base;
  State* state;

  static State& of(void* object) { return *static_cast<Element*>(object)->state; }
  static inline BaseClass* parent_class = nullptr;

  // State::describe() fills in the class.
  static GType register_type(GType parent, const char* name) {
    const auto init_class = [](gpointer type, gpointer /*data*/) {
      parent_class = static_cast<BaseClass*>(g_type_class_peek_parent(type));
      G_OBJECT_CLASS(type)->finalize = [](GObject* object) {
        delete &of(object);
        G_OBJECT_CLASS(parent_class)->finalize(object);
      };
      State::describe(*static_cast<BaseClass*>(type));
    };
    const auto init = [](GTypeInstance* object, gpointer /*type*/) {
      auto* const self = reinterpret_cast<Element*>(object);
      self->state = new State(&self->base);
    };
    return g_type_register_static_simple(parent, name, sizeof(BaseClass), init_class, sizeof(Element), init,
                                         {});
  }
};

// It takes over the caps.
void add_pad_template(void* type, const char* name, GstPadDirection direction, GstCaps* caps,
                      GstPadPresence presence = GST_PAD_ALWAYS);

// Properties that hold libnvc's options, by name and help. kTexts is the state's array of them.
template <class Object, auto kTexts>
void add_text_properties(void* type, std::initializer_list<std::pair<const char*, const char*>> properties) {
  GObjectClass* const object_class = G_OBJECT_CLASS(type);
  object_class->set_property = [](GObject* self, guint id, const GValue* value, GParamSpec* /*spec*/) {
    const char* const text = g_value_get_string(value);
    (Object::of(self).*kTexts).at(id - 1) = text != nullptr ? text : "";
  };
  object_class->get_property = [](GObject* self, guint id, GValue* value, GParamSpec* /*spec*/) {
    g_value_set_string(value, (Object::of(self).*kTexts).at(id - 1).c_str());
  };
  guint id = 0;
  for (const auto& [name, help] : properties)
    g_object_class_install_property(object_class, ++id,
                                    g_param_spec_string(name, name, help, "", G_PARAM_READWRITE));
}

// Posts libnvc's last error: damage as a warning unless it is `fatal`. False if the element cannot go on.
bool survives(void* element, nvc_status status, bool fatal = true);

struct PixelFormat {
  GstVideoFormat name;
  int chroma;
  int bit_depth;
  int has_alpha = 0;
  int pixels = NVC_PIXELS_PLANES;
};
[[nodiscard]] const std::vector<PixelFormat>& pixel_formats();
// Raw video in all of those.
[[nodiscard]] GstCaps* raw_caps();
[[nodiscard]] nvc_frame frame_of(const GstVideoFrame& frame, int pixels);

// Null for a codec that has no mapping. `headers` are packets that must come first.
[[nodiscard]] GstCaps* audio_caps(const nvc_track& track, std::vector<OwnedBuffer>& headers);

}  // namespace nvc::gst
