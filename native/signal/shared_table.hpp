// Constant tables that any number of streams share, and that go with their last user.
#pragma once
#include <map>
#include <memory>
#include <mutex>

namespace anr {

// The table for `key`, from `make()` unless one is in use. Takes a lock.
template <class Table, class Key, class Make>
std::shared_ptr<const Table> shared_table(const Key& key, Make make) {
  static std::mutex mutex;
  static std::map<Key, std::weak_ptr<const Table>> tables;
  std::lock_guard lock(mutex);
  for (auto entry = tables.begin(); entry != tables.end();) {
    entry = entry->second.expired() ? tables.erase(entry) : std::next(entry);
  }
  std::weak_ptr<const Table>& entry = tables[key];
  std::shared_ptr<const Table> table = entry.lock();
  if (!table) entry = table = std::make_shared<const Table>(make());
  return table;
}

}  // namespace anr
