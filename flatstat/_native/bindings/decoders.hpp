// What the bindings of all decoders share: texts and events, to and from Python.
#pragma once

#include "bindings/bindings.hpp"
#include "core/lexicon.hpp"
#include "core/name_table.hpp"

namespace flatstat::decoders {

using Keys = std::vector<std::pair<std::string, std::vector<std::string>>>;

template <class Head>
Owned<int64_t> take(Records<Head>& records) {
  size_t size = records.size();
  return own(records.release(), {size, records.width()});
}

inline Text text(const Dense<uint8_t>& data) { return {reinterpret_cast<const char*>(data.data()), data.size()}; }

// Bytes that are not UTF-8 become escapes, so that different names stay different.
inline nb::object decode(Text bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(bytes.empty() ? "" : bytes.data(), static_cast<Py_ssize_t>(bytes.size()),
                                           "backslashreplace");
  if (!decoded) throw nb::python_error();
  return nb::steal(decoded);
}

inline TextCache cache(nb::object function) {
  return TextCache([ask = std::move(function)](Text bytes) {
    nb::gil_scoped_acquire locked;
    return nb::cast<int32_t>(ask(decode(bytes)));
  });
}

inline TextCache cache(nb::handle vocabulary, const char* method) { return cache(vocabulary.attr(method)); }

inline TextCache name_cache(nb::handle vocabulary) {
  nb::object owner = nb::getattr(vocabulary, "name_table", nb::none());
  NameTable* table = owner.is_none() ? nullptr : nb::cast<NameTable*>(owner);
  return TextCache([owner, table, ask = nb::object(vocabulary.attr("name"))](Text bytes) {
    if (std::optional<int32_t> id = table ? table->plain_id(bytes) : std::nullopt) return *id;
    nb::gil_scoped_acquire locked;
    return nb::cast<int32_t>(ask(decode(bytes)));
  });
}

inline KeySurvey survey(nb::object listener) {
  auto tell = [listener](Text key, int32_t name, uint32_t category, uint64_t value) {
    nb::gil_scoped_acquire locked;
    listener.attr("tell")(decode(key), name, category, value);
  };
  auto watches = [listener](const std::vector<int32_t>& names) {
    nb::gil_scoped_acquire locked;
    return nb::cast<std::vector<bool>>(listener.attr("watches")(names));
  };
  return {tell, watches};
}

inline Lexicon lexicon(nb::handle vocabulary, const Keys& arguments) {
  require(arguments.size() <= kMaxArguments);
  Lexicon result{name_cache(vocabulary), cache(vocabulary, "category"), cache(vocabulary, "value"), {}};
  for (const auto& [form, keys] : arguments) {
    Form of_id = form == "flow" ? Form::kFlow : form == "survey" ? Form::kSurvey : Form::kWhole;
    if (of_id == Form::kSurvey) result.survey = survey(vocabulary.attr("survey"));
    result.wanted.push_back({form == "text" ? Form::kText : form == "number" ? Form::kNumber : of_id, keys});
  }
  if (result.lacks_values()) result.met_keys = cache(vocabulary, "key");
  return result;
}

inline nb::dict dictionary(const Counts& counts) {
  nb::dict result;
  for (const auto& [code, count] : counts) result[decode(code)] = count;
  return result;
}

void bind_xplane_and_otf2(nb::module_& m);

}  // namespace flatstat::decoders
