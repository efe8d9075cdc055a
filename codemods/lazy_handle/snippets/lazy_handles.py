"""Handles that can be pickled: each process opens its own."""

import os
import threading
import weakref


class _ReadOnlyLmdb(object):
    """An lmdb environment without locks that can be pickled: a spawned worker opens it again."""

    _open = weakref.WeakValueDictionary()

    def __init__(self, path, **options):
        self.__setstate__((os.path.realpath(os.fsdecode(path)), options, None))

    def __getstate__(self):
        return self.path, self.options, self.inode

    def __setstate__(self, state):
        import lmdb  # +local_import

        self.path, self.options, expected = state
        data = os.path.join(self.path, "data.mdb") if os.path.isdir(self.path) else self.path
        self.inode = os.path.exists(data) and os.stat(data).st_ino
        if expected not in (None, self.inode):
            raise RuntimeError("%s was replaced after it was opened" % self.path)
        key = self.path, self.inode
        # lmdb 2+ opens a database only once in a process.
        self.env = self._open[key] = self._open.get(key) or lmdb.open(self.path, **self.options)

    def get(self):
        return self.env


class _LazyLmdb(object):
    """An lmdb environment that can be pickled: each process opens it once."""

    _envs = weakref.WeakValueDictionary()
    _users = weakref.WeakSet()  # +close
    _lock = threading.Lock()  # +threads

    def __init__(self, path, *args, **kwargs):
        self.path = os.path.realpath(os.fsdecode(path))
        self.args, self.kwargs, self.held = args, kwargs, {}
        self.databases = []  # +databases
        self.inode = self._inode()
        self.get()  # a wrong path still fails here
        self.inode = self._inode()  # opening may have created it  # +creates

    def __getstate__(self):
        return dict(self.__dict__, held={})

    def get(self):
        pid = os.getpid()
        if pid not in self.held:
            self.held[pid] = self._open(pid)  # -threads
            with self._lock:  # +threads
                self.held[pid] = self._open(pid)  # +threads
            self._users.add(self)  # +close
            # A transaction sees only the databases opened before it.  # +databases
            for args, kwargs in self.databases:  # +databases
                self.held[pid].open_db(*args, **kwargs)  # +databases
        return self.held[pid]

    def close(self):  # +close
        """Others may share the environment; the last of them closes it."""  # +close
        self._users.discard(self)  # +close
        env = self.held.get(os.getpid())  # +close
        if env and not any(env in user.held.values() for user in self._users):  # +close
            env.close()  # +close

    def _inode(self):
        data = os.path.join(self.path, "data.mdb") if os.path.isdir(self.path) else self.path
        return os.path.exists(data) and os.stat(data).st_ino

    def _open(self, pid):
        import lmdb  # +local_import

        if self._inode() != self.inode:
            if not self.held:
                raise RuntimeError("%s was replaced after it was opened" % self.path)
            return next(iter(self.held.values()))  # fork still has the original
        key = pid, self.path, self.inode  # -max_dbs
        key = pid, self.path, (self.inode, self.kwargs.get("max_dbs"))  # +max_dbs
        try:
            self._envs[key].flags()
            return self._envs[key]
        except (KeyError, lmdb.Error):
            pass  # not open yet, or closed since
        # lmdb 2+ won't open beside a handle inherited through fork;
        # before 1.7, closing or dropping that handle breaks the parent.
        if int(lmdb.__version__.split(".")[0]) >= 2:
            for (owner, path, _), inherited in list(self._envs.items()):
                if owner != pid and path == self.path:
                    inherited.close()
        env = self._envs[key] = lmdb.open(self.path, *self.args, **self.kwargs)
        env.reader_check()  # free the slots of workers that have exited
        return env


class _LazyH5(object):
    """An HDF5 file that can be pickled: each process opens it for itself."""

    _files = weakref.WeakValueDictionary()

    def __init__(self, name, mode="r", *args, **kwargs):
        self.name, self.cwd = name, os.getcwd()
        self.args, self.kwargs, self.held = (mode,) + args, kwargs, {}
        self.is_open = True  # +closed
        self.version = self._version(name)
        self.get()  # a wrong path still fails here

    def _version(self, name):
        stat = os.path.exists(name) and os.stat(name)
        return stat and (stat.st_ino, stat.st_mtime)  # -swmr
        return stat and (stat.st_ino, self.kwargs.get("swmr") or stat.st_mtime)  # +swmr

    def __getstate__(self):
        return dict(self.__dict__, held={})  # -closed
        return dict(self.__dict__, held={}, is_open=bool(self.get()))  # +closed

    def get(self):
        pid = os.getpid()
        if self.held and self.kwargs.get("driver") == "core":  # +core
            return next(iter(self.held.values()))  # in memory, which fork shares  # +core
        if pid not in self.held:
            import h5py  # +local_import

            self.is_open = self.is_open and all(self.held.values())  # +closed
            name = self.name if os.getcwd() == self.cwd else os.path.join(self.cwd, self.name)
            if self._version(name) != self.version:
                if not self.held:
                    raise RuntimeError("%s has changed since it was opened" % name)
                return self.held.setdefault(pid, next(iter(self.held.values())))  # from fork
            # An old HDF5 reads wrong data while a file inherited through fork is open.
            if h5py.version.hdf5_version_tuple < (1, 12):
                for (owner, other, _), inherited in list(self._files.items()):
                    if owner != pid and other == self.name:
                        inherited.close()
            self.held[pid] = h5py.File(name, *self.args, **self.kwargs)
            self._files[pid, self.name, id(self)] = self.held[pid]
            if not self.is_open:  # +closed
                self.held[pid].close()  # as the parent has  # +closed
        return self.held[pid]


class _LazyFile(object):
    """A read-only file that can be pickled: each process opens it for itself."""

    def __init__(self, opener, path, *args, **kwargs):
        self.opener, self.path, self.cwd = opener, path, os.getcwd()
        self.args, self.kwargs = args, kwargs
        self.held = {os.getpid(): opener(path, *args, **kwargs)}
        self.version = self._version(path)
        self.options = []  # +options
        opened = self.held[os.getpid()]  # +loaded
        # np.load may also give an array or a dict, which must keep what is done to it.  # +loaded
        is_data = opener.__name__ == "load" and type(opened).__name__ != "NpzFile"  # +loaded
        self.data = opened if is_data else None  # +loaded

    def _version(self, path):
        if self.kwargs.get("uri"):  # +uri
            path = os.fspath(path).replace("file:", "", 1).partition("?")[0]  # +uri
        return os.path.exists(str(path)) and os.stat(path).st_ino  # -archive
        stat = os.path.exists(str(path)) and os.stat(path)  # +archive
        return stat and (stat.st_ino, stat.st_mtime)  # +archive

    def __getstate__(self):
        return dict(self.__dict__, held={})

    def get(self):
        if self.data is not None:  # +loaded
            return self.data  # +loaded
        pid = os.getpid()
        if pid not in self.held:
            path = self.path if os.getcwd() == self.cwd else os.path.join(self.cwd, self.path)
            if self._version(path) != self.version:
                if not self.held:
                    raise RuntimeError("%s has changed since it was opened" % path)
                return self.held.setdefault(pid, next(iter(self.held.values())))  # from fork
            self.held[pid] = self.opener(path, *self.args, **self.kwargs)
            for method, args, kwargs in self.options:  # +options
                getattr(self.held[pid], method)(*args, **kwargs)  # +options
        return self.held[pid]

    def configure(self, method, *args, **kwargs):  # +options
        """Call a method now, and again whenever a process opens the file."""  # +options
        getattr(self.get(), method)(*args, **kwargs)  # +options
        self.options.append((method, args, kwargs))  # +options


class _LazyLock(object):
    """A lock for threads that can be pickled: each process has its own."""

    def __init__(self, factory):
        self.factory, self.held = factory, {}

    def __getstate__(self):
        return dict(self.__dict__, held={})

    def get(self):
        return self.held.setdefault(os.getpid(), self.factory())


class _Derived(object):
    """What a method of a lazy handle returns: each process calls it for itself."""

    def __init__(self, source, method, *args, **kwargs):
        self.source, self.method = source, method
        self.args, self.kwargs, self.held = args, kwargs, {}
        self.snapshot = None  # +snapshot
        self.array = None  # +field
        self.get()  # -field
        if hasattr(self.get(), "flat"):  # a table's field is read at once  # +field
            self.array = self.get()  # +field
        if method == "begin":  # +snapshot
            self.snapshot = self.get().id()  # +snapshot
        if method == "open_db":  # +databases
            source.databases.append((args, kwargs))  # +databases

    def __getstate__(self):
        return dict(self.__dict__, held={})

    def get(self):
        if self.array is not None:  # +field
            return self.array  # +field
        pid = os.getpid()
        if pid not in self.held:
            call = getattr(self.source.get(), self.method)
            self.held[pid] = call(*self.args, **self.kwargs)  # -nested
            args = [self._opened(each) for each in self.args]  # +nested
            kwargs = {name: self._opened(each) for name, each in self.kwargs.items()}  # +nested
            self.held[pid] = call(*args, **kwargs)  # +nested
            if self.snapshot is not None and self.snapshot != self.held[pid].id():  # +snapshot
                del self.held[pid]  # +snapshot
                raise RuntimeError(self.source.path + " was written to since begin()")  # +snapshot
        return self.held[pid]

    def _opened(self, value):  # +nested
        return value.get() if isinstance(value, type(self)) else value  # +nested


class _StandIn(object):
    """Acts as the handle that `lazy` has open in this process."""

    def __init__(self, lazy):
        self.lazy = lazy

    def __reduce__(self):
        return type(self), (self.lazy,)

    def __getattr__(self, name):
        return getattr(self.lazy.get(), name)

    @property  # +class
    def __class__(self):  # +class
        return type(self.lazy.get())  # +class

    def __getitem__(self, key):  # +container
        return self.lazy.get()[key]  # +container

    def __contains__(self, key):  # +container
        return key in self.lazy.get()  # +container

    def __iter__(self):  # +container
        return iter(self.lazy.get())  # +container

    def __len__(self):  # +container
        return len(self.lazy.get())  # +container

    def __bool__(self):  # +truth
        return bool(self.lazy.get())  # +truth

    def __enter__(self):  # +context
        return self.lazy.get().__enter__()  # +context

    def __exit__(self, *error):  # +context
        return self.lazy.get().__exit__(*error)  # +context

    def close(self):  # +close
        (self.lazy if hasattr(self.lazy, "close") else self.lazy.get()).close()  # +close


def _lmdb_version(env):
    with env.begin() as txn:
        return txn.id(), env.stat(), next(iter(txn.cursor()), None)


def _reopen_lmdb(path, options, version, register):
    import lmdb

    register()  # this process may start workers of its own
    env = lmdb.open(path, **options)
    if _lmdb_version(env) != version:
        raise RuntimeError("%s was replaced after it was opened" % path)
    return env


def _send_lmdb_by_path():
    """An lmdb environment can't be pickled, so let each worker open it again."""
    from multiprocessing.reduction import ForkingPickler

    import lmdb  # -optional

    try:  # +optional
        import lmdb  # +optional
    except ImportError:  # +optional
        return  # +optional

    def reduce(env):
        options = dict(env.flags(), max_readers=env.max_readers())
        if not options["readonly"]:
            raise TypeError("cannot pickle a writable lmdb environment")
        return _reopen_lmdb, (env.path(), options, _lmdb_version(env), _send_lmdb_by_path)

    ForkingPickler.register(lmdb.Environment, reduce)
