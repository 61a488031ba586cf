// Keeps a visitor's work in their own browser. Where storage is blocked or full, the page works on without it.
class Store {
  static PREFIX = "shiftvoice/";
  static closed = false;

  // For what changes often and must be saved at once. A tab finds its own value, and a new tab the latest.
  static note(key, value) {
    for (const storage of Store.closed ? [] : Store.storages()) {
      try {
        storage.setItem(Store.PREFIX + key, JSON.stringify(value));
      } catch {
        storage.removeItem(Store.PREFIX + key); // an older value must not come back in its place
      }
    }
  }

  static noted(key) {
    return JSON.parse(Store.storages().map((storage) => storage.getItem(Store.PREFIX + key)).find(Boolean) ?? "null");
  }

  static storages() {
    try {
      return [sessionStorage, localStorage];
    } catch {
      return [];
    }
  }

  // For what is large. A blob that is read from here stays on disk.
  static put = (key, value) => Store.ask((files) => files.put(value, key));
  static get = (key) => Store.ask((files) => files.get(key));
  static delete = (key) => Store.ask((files) => files.delete(key));
  static under = (prefix) => IDBKeyRange.bound(prefix, `${prefix}\uffff`);
  static all = async (prefix) => (await Store.ask((files) => files.getAll(Store.under(prefix)))) ?? [];

  static async forget() {
    const cleared = Store.ask((files) => files.clear());
    Store.closed = true;
    for (const storage of Store.storages()) {
      for (const key of Object.keys(storage)) if (key.startsWith(Store.PREFIX)) storage.removeItem(key);
    }
    await cleared;
  }

  static async ask(question) {
    if (Store.closed) return;
    try {
      Store.database ??= new Promise((resolve, reject) => {
        const opening = indexedDB.open("shiftvoice");
        opening.onupgradeneeded = () => opening.result.createObjectStore("files");
        opening.onsuccess = () => resolve(opening.result);
        opening.onerror = reject;
      });
      const transaction = (await Store.database).transaction("files", "readwrite");
      const request = question(transaction.objectStore("files"));
      await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
      return request.result;
    } catch {
      return undefined;
    }
  }
}
