import { CacheSeam, HttpSeam, MailSeam, QueueSeam, Seams, SqlSeam } from "effect-cassette"

// Clock, random, env and the globals are always there.
export const seams = Seams.make(SqlSeam.make(), HttpSeam.make(), CacheSeam.make(), QueueSeam.make(), MailSeam.make())
