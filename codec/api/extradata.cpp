// A stream's extradata is the start of an .nvc file without tracks: its header, and perhaps the model.
#include "codec/api/boundary.h"

using namespace nvc;
using namespace nvc::api;

nvc_status nvc_extradata_write(const nvc_format* format, const void* model, size_t model_size, uint8_t* bytes,
                               size_t* size) {
  return guarded([&] {
    require(sized(format).model_hash != 0, "the format needs a model_hash");
    std::vector<std::uint8_t> all;
    const ContainerWriter writer(
        [&](auto record) { all.insert(all.end(), record.begin(), record.end()); },
        {format->model_hash, import_format(sized(format))},
        {static_cast<const std::uint8_t*>(model), model != nullptr ? model_size : 0});
    require(bytes == nullptr || required(size) >= all.size(), "the extradata does not fit");
    required(size) = all.size();
    if (bytes != nullptr) std::ranges::copy(all, bytes);
  });
}

nvc_status nvc_extradata_read(const uint8_t* bytes, size_t size, nvc_format* format, const void** model,
                              size_t* model_size) {
  return guarded([&] {
    require(bytes != nullptr, "the stream has no extradata");
    ContainerReader reader(memory_source({bytes, size}));
    if (const std::string damage = reader.take_damage(); reader.header().has_model && reader.model().empty())
      throw Error(ErrorKind::kDamaged, damage);
    fill_in(format, export_format(reader.header().format, reader.header().model_hash));
    // The model's record was read last, and ends with a checksum.
    required(model_size) = reader.model().size();
    required(model) =
        *model_size > 0 ? bytes + reader.bytes_read() - sizeof(std::uint16_t) - *model_size : nullptr;
  });
}
