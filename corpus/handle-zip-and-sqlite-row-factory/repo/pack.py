import sqlite3
import zipfile

db = sqlite3.connect('meta.db')
db.execute('create table clips (id integer, file text, speaker text)')
with zipfile.ZipFile('clips.zip', 'w') as z:
    for i, speaker in enumerate(['s01', 's02']):
        z.writestr('%d.raw' % i, 'x' * (i + 3))
        db.execute('insert into clips values (?, ?, ?)', (i, '%d.raw' % i, speaker))
db.commit()
