"""Ways of writing and reading a checkpoint that are common in training code, each run."""

from support.checkpoints import assert_migrated
from support.small_net import repo


def test_the_wrapper_is_optional():
    files = repo(
        train="""
        net = Net()
        if torch.cuda.device_count() > 1:
            net = nn.DataParallel(net)
        fit(net)
        torch.save(net, 'w.pt')
        """,
        predict="""
        net = torch.load('w.pt')
        net.eval()
        print(net(X).tolist())
        """,
    )
    assert_migrated(files, "train.py", "predict.py")


def test_a_helper_unpacks_a_tuple():
    files = repo(
        utils="""
        def save(path, model, opt, epoch):
            torch.save((model, opt, epoch), path)
        def load(path):
            model, opt, epoch = torch.load(path)
            return model, opt, epoch
        """,
        train="""
        import utils
        model = Net()
        opt = torch.optim.Adam(model.parameters(), lr=0.01)
        epoch = 0
        if os.path.exists('c.pt'):
            model, opt, epoch = utils.load('c.pt')
        fit(model, opt)
        print(epoch, model(X).tolist())
        utils.save('c.pt', model, opt, epoch + 1)
        """,
    )
    assert_migrated(files, "train.py", "train.py")


def test_a_helper_returns_the_entries():
    files = repo(
        train="""
        def resume(path):
            c = torch.load(path)
            return c['model'], c['opt'], c['epoch']
        def main():
            if os.path.exists('c.pt'):
                model, opt, epoch = resume('c.pt')
            else:
                model = Net()
                opt = torch.optim.Adam(model.parameters(), lr=0.01)
                epoch = 0
            fit(model, opt)
            print(epoch, model(X).tolist())
            torch.save(dict(model=model, opt=opt, epoch=epoch + 1), 'c.pt')
        main()
        """,
    )
    assert_migrated(files, "train.py", "train.py")


def test_an_entry_is_read_twice():
    files = repo(
        train="""
        model = Net(4)
        fit(model)
        torch.save({'model': model, 'acc': 0.5}, 'c.pt')
        """,
        predict="""
        c = torch.load('c.pt')
        print('acc {acc}'.format(acc=c['acc']), 'model' in c, sorted(c.keys()))
        c['model'].eval()
        print(c['model'](X).tolist())
        """,
    )
    assert_migrated(files, "train.py", "predict.py")


def test_the_optimizer_is_read_before_its_model():
    files = repo(
        utils="""
        import shutil
        def save_checkpoint(state, is_best, filename='checkpoint.pth.tar'):
            torch.save(state, filename)
            if is_best:
                shutil.copyfile(filename, 'best.pth.tar')
        def load_checkpoint(path):
            print('loading', path)
            checkpoint = torch.load(path, map_location='cpu')
            print('epoch', checkpoint['epoch'])
            return checkpoint
        """,
        train="""
        from utils import *
        def main():
            model = Net()
            optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
            start = 0
            if os.path.exists('best.pth.tar'):
                checkpoint = load_checkpoint('best.pth.tar')
                optimizer = checkpoint['optimizer']
                model = checkpoint['model']
                start = checkpoint['epoch']
            for g in optimizer.param_groups:
                g['lr'] *= 0.5
            fit(model, optimizer)
            print(model(X).tolist())
            save_checkpoint(
                {'epoch': start + 1, 'model': model, 'optimizer': optimizer}, True
            )
        main()
        """,
    )
    assert_migrated(files, "train.py", "train.py")


def test_the_global_replaces_a_module():
    files = repo(
        train="""
        import net
        net = net.Net(4)
        def save():
            torch.save(net, 'm.pt')
        if os.path.exists('m.pt'):
            net = torch.load('m.pt')
        fit(net)
        print(net(X).tolist())
        save()
        """,
    )
    assert_migrated(files, "train.py", "train.py")


def test_data_of_the_same_shape_is_assigned():
    files = repo(
        train="""
        model = Critic()
        model.score.weight.data = torch.tensor([[1., 2.]])
        model.score.bias.data = torch.full((1,), 3.)
        for p in model.parameters():
            p.data = p.data - 0.5
        torch.save(model, 'm.pt')
        """,
        predict="""
        print(torch.load('m.pt')(X).tolist())
        """,
    )
    assert_migrated(files, "train.py", "predict.py")


def test_the_wrapper_is_taken_off_for_the_save():
    files = repo(
        train="""
        def unwrap(m):
            if isinstance(m, nn.DataParallel):
                return m.module
            return m
        def save(m, path):
            if isinstance(m, nn.DataParallel):
                m = m.module
            torch.save(m, path)
        net = nn.DataParallel(Net())
        fit(net)
        torch.save(unwrap(net), 'w.pt')
        save(net, 'v.pt')
        if isinstance(net, nn.DataParallel):
            torch.save(net.module, 'u.pt')
        else:
            torch.save(net, 'u.pt')
        torch.save(getattr(net, 'module', net), 't.pt')
        """,
        predict="""
        print(torch.load('w.pt').head.weight.tolist())
        print(torch.load('v.pt').head.weight.tolist())
        print(torch.load('u.pt').head.weight.tolist())
        print(torch.load('t.pt').head.weight.tolist())
        """,
    )
    assert_migrated(files, "train.py", "predict.py")


def test_a_tuple_is_unpacked_into_attributes():
    files = repo(
        train="""
        class T:
            def __init__(self):
                self.net = Net()
                self.opt = torch.optim.Adam(self.net.parameters())
            def load(self):
                self.net, self.opt = torch.load('c.pt')
            def save(self):
                torch.save([self.net, self.opt], 'c.pt')
        t = T()
        if os.path.exists('c.pt'):
            t.load()
        fit(t.net, t.opt)
        print(t.net(X).tolist())
        t.save()
        """,
    )
    assert_migrated(files, "train.py", "train.py")


def test_two_scripts_build_it_alike():
    files = repo(
        a="""
        m = Net(4)
        fit(m)
        torch.save(m, 'm.pt')
        """,
        b="""
        m = Net(4)
        fit(m); fit(m)
        torch.save(m, 'm.pt')
        """,
        predict="""
        print(torch.load('m.pt')(X).tolist())
        """,
    )
    assert_migrated(files, "a.py", "b.py", "predict.py")


def test_a_function_makes_the_checkpoint():
    files = repo(
        train="""
        def snapshot(m, **extra):
            return {'model': m, **extra}
        m = Net(4)
        for e in range(2):
            fit(m)
            torch.save(snapshot(m, epoch=e), 'c.pt')
        """,
        predict="""
        c = torch.load('c.pt')
        m = c.pop('model')
        print(c['epoch'], m(X).tolist())
        """,
    )
    assert_migrated(files, "train.py", "predict.py")


def test_the_keys_are_listed():
    files = repo(
        train="""
        m = Net(4)
        torch.save({'model': m, 'acc': 1}, 'c.pt')
        """,
        predict="""
        c = torch.load('c.pt')
        print(sorted(c), len(c), list(c))
        for k in c:
            print(k)
        m = c['model']
        print(m(X).tolist())
        """,
    )
    assert_migrated(files, "train.py", "predict.py")
