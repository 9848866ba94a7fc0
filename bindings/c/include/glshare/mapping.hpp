// A part of glshare.hpp: the guard that keeps objects mapped.

#ifndef GLSHARE_MAPPING_HPP
#define GLSHARE_MAPPING_HPP

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "owner.hpp"

// With this on its constructor, a guard that is made and dropped in one statement draws a warning.
#if __has_cpp_attribute(nodiscard) >= 201907L
#define GLSHARE_NODISCARD [[nodiscard]]
#else
#define GLSHARE_NODISCARD
#endif

namespace glshare {

// An object in a batch, with what the device will do with it.
struct Use {
    glshare_object object;
    std::uint32_t access;
};

namespace detail {

inline constexpr std::size_t any_count = ~std::size_t{0};

// A list that allocates only if it is longer than a frame's batch usually is.
template <class Item>
class ShortList {
public:
    void push_back(Item item) {
        if (size_ == few_.size()) many_.assign(few_.begin(), few_.end());
        if (size_ < few_.size()) few_[size_] = item;
        else many_.push_back(item);
        size_++;
    }
    const Item *data() const noexcept { return size_ <= few_.size() ? few_.data() : many_.data(); }
    std::size_t size() const noexcept { return size_; }

private:
    std::array<Item, 16> few_{};
    std::vector<Item> many_;
    std::size_t size_ = 0;
};

}  // namespace detail

// `Mapping<>` holds any number of objects, so it is the type for a class's member.
template <std::size_t Count = detail::any_count>
class Mapping;

// Keeps a batch of objects mapped for its lifetime: `Mapping mapped(stream, image.read(), points.overwrite());`
template <std::size_t Count>
class [[nodiscard]] Mapping {
public:
    // Holds nothing.
    Mapping() noexcept : objects_(), mapped_(false) {}
    template <class... Uses>
    GLSHARE_NODISCARD Mapping(void *stream, Uses... uses) : objects_() {
        static_assert(Count == detail::any_count || Count == sizeof...(Uses), "the count is not that of the objects");
        map(stream, std::array<Use, sizeof...(Uses)>{Use{uses.object, uses.access}...});
    }
    // Maps as many objects as are in a list at run time.
    GLSHARE_NODISCARD Mapping(void *stream, const std::vector<Use> &uses) : objects_() {
        static_assert(Count == detail::any_count, "only a Mapping<> takes a list");
        map(stream, uses);
    }
    Mapping(const Mapping &) = delete;
    Mapping &operator=(const Mapping &) = delete;

    Mapping(Mapping &&other) noexcept
        : objects_(std::move(other.objects_)), mapped_(std::exchange(other.mapped_, false)) {}
    template <std::size_t Fixed, class = std::enable_if_t<Count == detail::any_count && Fixed != Count>>
    Mapping(Mapping<Fixed> &&other) : objects_() {
        for (glshare_object object : other.objects_) objects_.push_back(object);
        mapped_ = std::exchange(other.mapped_, false);
    }
    // Unmaps what this mapping held before.
    Mapping &operator=(Mapping &&other) noexcept {
        Mapping taken(std::move(other));
        std::swap(objects_, taken.objects_);
        std::swap(mapped_, taken.mapped_);
        return *this;
    }

    ~Mapping() {
        // Unmapping the batch fails if one of its objects has been destroyed. The others are then unmapped one by one.
        if (!mapped_ || glshare_unmap(objects_.data(), objects_.size()) == GLSHARE_OK) return;
        for (std::size_t index = 0; index != objects_.size(); index++) glshare_unmap(objects_.data() + index, 1);
    }

    // Whether it still has its objects mapped.
    explicit operator bool() const noexcept { return mapped_; }

    void unmap() {
        if (mapped_) check(glshare_unmap(objects_.data(), objects_.size()));
        mapped_ = false;
    }

private:
    template <std::size_t>
    friend class Mapping;
    template <class Item>
    using List = std::conditional_t<Count == detail::any_count, detail::ShortList<Item>, std::array<Item, Count>>;

    template <class Uses>
    void map(void *stream, const Uses &uses) {
        List<std::uint32_t> accesses{};
        for (std::size_t index = 0; index != uses.size(); index++) {
            if constexpr (Count == detail::any_count) {
                objects_.push_back(uses[index].object);
                accesses.push_back(uses[index].access);
            } else {
                objects_[index] = uses[index].object;
                accesses[index] = uses[index].access;
            }
        }
        check(glshare_map(objects_.data(), accesses.data(), uses.size(), stream));
    }

    List<glshare_object> objects_;
    bool mapped_ = true;
};

template <class... Uses>
Mapping(void *, Uses...) -> Mapping<sizeof...(Uses)>;
Mapping(void *, std::vector<Use>) -> Mapping<>;

}  // namespace glshare

#endif
