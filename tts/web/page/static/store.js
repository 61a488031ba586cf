// Keeps a visitor's work in their browser. If storage is blocked or full, the page works without it.
//
// Each "Forget them" starts a new generation of storage, under a new name. A tab reads and writes only the generation
// that it was loaded with, so a suspended or cached tab cannot restore old text, and cannot erase newer work.
class Store {
  static GENERATION_KEY = "generation of shiftvoice";
  static NAME = Store.currentName(); // This is the database's name, and the prefix of the Web Storage keys.
  static PREFIX = `${Store.NAME}/`;
  static erased = false;

  static currentName() {
    return Store.storages().at(-1)?.getItem(Store.GENERATION_KEY) ?? "shiftvoice";
  }

  // Whether this tab's work has been forgotten, here or in another tab.
  static get closed() {
    return Store.erased || Store.currentName() !== Store.NAME;
  }

  // Saves a small value synchronously, in Web Storage. A tab reads back its own value, and a new tab reads the latest.
  static saveValue(key, value) {
    for (const storage of Store.closed ? [] : Store.storages()) {
      try {
        storage.setItem(Store.PREFIX + key, JSON.stringify(value));
      } catch {
        storage.removeItem(Store.PREFIX + key); // Otherwise a reload would restore an older value.
      }
    }
  }

  static loadValue(key) {
    return JSON.parse(Store.storages().map((storage) => storage.getItem(Store.PREFIX + key)).find(Boolean) ?? "null");
  }

  // Saves a small value that every tab reads, or removes it if it is undefined.
  static saveShared(key, value) {
    const storage = Store.closed ? undefined : Store.storages().at(-1);
    storage?.removeItem(Store.PREFIX + key);
    try {
      if (value !== undefined) storage?.setItem(Store.PREFIX + key, JSON.stringify(value));
    } catch {} // The storage is full.
  }

  static loadShared(key) {
    return JSON.parse(Store.storages().at(-1)?.getItem(Store.PREFIX + key) ?? "null");
  }

  // Returns the [key, value] pairs of the shared values whose keys start with `prefix`.
  static sharedEntries(prefix) {
    const keys = Object.keys(Store.storages().at(-1) ?? {}).filter((key) => key.startsWith(Store.PREFIX + prefix));
    return keys.map((key) => key.slice(Store.PREFIX.length)).map((key) => [key, Store.loadShared(key)]);
  }

  static storages() {
    try {
      return [sessionStorage, localStorage];
    } catch {
      return [];
    }
  }

  // Large values go in IndexedDB. A blob that is read from there stays on disk.
  static put = (key, value) => Store.query((files) => files.put(value, key));
  static get = (key) => Store.query((files) => files.get(key));
  static delete = (key) => Store.query((files) => files.delete(key));
  static withPrefix = (prefix) => IDBKeyRange.bound(prefix, `${prefix}\uffff`);
  static all = async (prefix) => (await Store.query((files) => files.getAll(Store.withPrefix(prefix)))) ?? [];

  // Erases this tab's generation, and starts the next one unless another tab has done so.
  static async forget() {
    const cleared = Store.transact((files) => files.clear());
    Store.erased = true;
    Store.removeValues((key) => key.startsWith(Store.PREFIX));
    if (Store.currentName() === Store.NAME) Store.storages().at(-1)?.setItem(Store.GENERATION_KEY, `shiftvoice-${Date.now()}`);
    await cleared;
  }

  static removeValues(isUnwanted) {
    for (const storage of Store.storages()) {
      for (const key of Object.keys(storage)) if (/^shiftvoice(-\d+)?\//.test(key) && isUnwanted(key)) storage.removeItem(key);
    }
  }

  static query = async (operation) => (Store.closed ? undefined : Store.transact(operation));

  static async transact(operation) {
    try {
      Store.database ??= new Promise((resolve, reject) => {
        const opening = indexedDB.open(Store.NAME);
        opening.onupgradeneeded = () => opening.result.createObjectStore("files");
        opening.onsuccess = () => resolve(opening.result);
        opening.onerror = reject;
      });
      const transaction = (await Store.database).transaction("files", "readwrite");
      const request = operation(transaction.objectStore("files"));
      await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
      return request.result;
    } catch {
      return undefined;
    }
  }
}

Store.removeValues((key) => !key.startsWith(Store.PREFIX)); // Remove what an earlier generation left in this tab.
