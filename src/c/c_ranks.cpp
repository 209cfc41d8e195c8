// The ranks of upsweep.h. Their binding supplies only an exchange between two of them. Bindings are compiled
// into programs, so what they supply can never change, but the protocol across ranks can.

#include "c/c_call.hpp"

using namespace upsweep::detail;

struct upsweep_ranks {
  upsweep_transport link;
};

void c::on_every_rank(const char* function, const upsweep_ranks& ranks,
                      const std::function<void(collective_call&)>& body) {
  const upsweep_transport& link = ranks.link;
  collective_call together(function, {link.context, link.rank, link.size, link.exchange});
  together.run([&] { body(together); });
}

upsweep_status upsweep_ranks_create(const upsweep_transport* transport, upsweep_ranks** ranks) {
  return c::guarded(__func__, nullptr, [&](const c::call& on) {
    if (ranks == nullptr) fail(on.function, "ranks is a null pointer");
    *ranks = nullptr;
    if (transport == nullptr) fail(on.function, "transport is a null pointer");
    c::require_unused(on.function, "transport", transport->reserved);
    if (transport->exchange == nullptr) fail(on.function, "transport.exchange is a null pointer");
    if (transport->rank < 0 || transport->rank >= transport->size)
      fail(on.function, "transport.rank is %d, but its size is %d", transport->rank, transport->size);
    *ranks = new upsweep_ranks{*transport};
  });
}

void upsweep_ranks_free(upsweep_ranks* ranks) {
  if (ranks != nullptr && ranks->link.release != nullptr) ranks->link.release(ranks->link.context);
  delete ranks;
}
