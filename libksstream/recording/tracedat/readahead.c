#include <pthread.h>
#include <sched.h>

#include "readahead.h"
#include "stream/search.h"

/* With more, the merge is the bottleneck. */
constexpr int MAX_WORKERS = 3;
/* Bytes of pages to read before starting threads, which a short read would not amortise. */
constexpr uint64_t START_THRESHOLD = 2 << 20;
/* A task must outweigh waking a thread, and all tasks together should fit in the cache. */
constexpr size_t TASK_BYTES = 128 << 10;
constexpr size_t TOTAL_TASK_BYTES = 1 << 20;

/* A CPU whose task was late gets more at once, so that several threads can share a busy CPU. */
constexpr unsigned int MAX_CPU_TASKS = 4;
constexpr size_t TOTAL_EXTRA_BYTES = 2 << 20;

enum task_state { QUEUED, RUNNING, DONE };

/* Consecutive blocks of one CPU. While RUNNING, it belongs to the thread that runs it. */
struct task {
	GList link; /* in readahead.queue */
	GList cpu_link; /* in cpu_tasks.pending or readahead.unused */
	enum task_state state;
	uint64_t start, end; /* offsets of blocks; end is UINT64_MAX after the last */
	struct cpu_reader reader;
	struct ks_batch batch;
};

struct cpu_tasks {
	GQueue pending; /* in file order */
	unsigned int extra_count; /* that it may have beyond one */
};

struct worker {
	struct readahead *pool;
	pthread_t thread;
	struct dat_file file;
};

struct readahead {
	struct dat_file *file;
	struct cpu_tasks *cpus;
	size_t n_cpus;
	GQueue unused; /* tasks */
	size_t task_bytes;
	size_t extra_bytes; /* of the extra tasks of all CPUs */
	struct worker workers[MAX_WORKERS];
	int n_workers;
	uint64_t bytes_read; /* until the workers have started */

	pthread_mutex_t lock; /* protects the members below, and each task's state */
	pthread_cond_t queued, done;
	GQueue queue;
	bool is_closing;
};

struct readahead *ks_readahead_new(struct dat_file *file, size_t cpu_count)
{
	struct readahead *pool = g_new(struct readahead, 1);

	*pool = (struct readahead){ .file = file,
				    .cpus = g_new0(struct cpu_tasks, cpu_count),
				    .n_cpus = cpu_count,
				    .task_bytes = MIN(TASK_BYTES,
						      TOTAL_TASK_BYTES / MAX(cpu_count, 1)),
				    .lock = PTHREAD_MUTEX_INITIALIZER,
				    .queued = PTHREAD_COND_INITIALIZER,
				    .done = PTHREAD_COND_INITIALIZER };
	return pool;
}

static void free_tasks(GQueue *tasks)
{
	for (GList *link; (link = g_queue_pop_head_link(tasks));) {
		struct task *task = link->data;

		ks_batch_release(&task->batch);
		g_free(task);
	}
}

void ks_readahead_free(struct readahead *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_closing = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->queued);
	for (int i = 0; i < pool->n_workers; i++) {
		pthread_join(pool->workers[i].thread, nullptr);
		ks_dat_release_file(&pool->workers[i].file);
	}
	for (size_t i = 0; i < pool->n_cpus; i++)
		free_tasks(&pool->cpus[i].pending);
	free_tasks(&pool->unused);
	g_free(pool->cpus);
	g_free(pool);
}

/* Stops before the end or any damage, which the merging thread must report in order. */
static void read_intact_blocks(struct task *task)
{
	struct cpu_reader *reader = &task->reader;
	struct ks_batch *batch = &task->batch;

	ks_batch_clear(batch);
	do {
		struct cpu_reader next = *reader;
		uint32_t event_count = batch->events.count;
		size_t mark_count = batch->n_marks;
		struct ks_error unused;

		if (!ks_cpu_reader_read(&next, batch, &unused) || next.damaged_regions) {
			batch->events.count = event_count;
			batch->n_marks = mark_count;
			break;
		}
		*reader = next;
	} while (reader->blocks.next < task->end);
}

/* Dequeues and runs a task. The lock is held before and after. */
static void run_task(struct readahead *pool, struct task *task, struct dat_file *file)
{
	g_queue_unlink(&pool->queue, &task->link);
	task->state = RUNNING;
	pthread_mutex_unlock(&pool->lock);
	task->reader.blocks.file = file;
	read_intact_blocks(task);
	pthread_mutex_lock(&pool->lock);
	task->state = DONE;
	pthread_cond_signal(&pool->done);
}

static void *run_worker(void *data)
{
	struct worker *worker = data;
	struct readahead *pool = worker->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->is_closing) {
		if (pool->queue.head)
			run_task(pool, pool->queue.head->data, &worker->file);
		else
			pthread_cond_wait(&pool->queued, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return nullptr;
}

/* The calling thread runs whatever no worker does, so a thread that cannot start is no error. */
static void start_workers(struct readahead *pool)
{
	cpu_set_t cores;
	int spare_cores = sched_getaffinity(0, sizeof(cores), &cores) ? MAX_WORKERS :
									CPU_COUNT(&cores) - 1;

	for (; pool->n_workers < MIN(spare_cores, MAX_WORKERS); pool->n_workers++) {
		struct worker *worker = &pool->workers[pool->n_workers];

		/* Each thread has its own decompressor and buffers. */
		*worker = (struct worker){ .pool = pool,
					   .file = { .fd = pool->file->fd,
						     .size = pool->file->size,
						     .big_endian = pool->file->big_endian,
						     .compression = pool->file->compression } };
		if (pthread_create(&worker->thread, nullptr, run_worker, worker))
			break;
	}
}

/* Runs queued tasks while it waits. Returns whether the task was unfinished. */
static bool wait_for_task(struct readahead *pool, struct task *task)
{
	bool is_late;

	pthread_mutex_lock(&pool->lock);
	is_late = task->state != DONE;
	while (task->state != DONE) {
		if (pool->queue.head)
			run_task(pool, task->state == QUEUED ? task : pool->queue.head->data,
				 pool->file);
		else
			pthread_cond_wait(&pool->done, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return is_late;
}

static size_t get_blocks_per_task(const struct readahead *pool, const struct block_list *blocks)
{
	return MAX(pool->task_bytes / MAX(blocks->max_size, 1), 1);
}

static void submit_task(struct readahead *pool, struct cpu_tasks *cpu,
			const struct cpu_reader *reader, const struct block_list *blocks,
			uint64_t start)
{
	const uint64_t *offsets = (const uint64_t *)blocks->offsets->data;
	size_t end_index = KS_PARTITION_POINT(i, blocks->offsets->len, offsets[i] <= start) +
			   get_blocks_per_task(pool, blocks) - 1;
	struct task *task = pool->unused.head ? g_queue_pop_head_link(&pool->unused)->data :
						g_new0(struct task, 1);
	bool should_signal;

	task->start = start;
	task->end = end_index < blocks->offsets->len ? offsets[end_index] : UINT64_MAX;
	task->reader = (struct cpu_reader){ .blocks = reader->blocks,
					    .ignores_damage = true,
					    .omits_payloads = reader->omits_payloads };
	task->reader.blocks.next = start;
	task->link.data = task->cpu_link.data = task;
	g_queue_push_tail_link(&cpu->pending, &task->cpu_link);
	pthread_mutex_lock(&pool->lock);
	task->state = QUEUED;
	g_queue_push_tail_link(&pool->queue, &task->link);
	should_signal = pool->queue.length * pool->task_bytes >= TASK_BYTES;
	pthread_mutex_unlock(&pool->lock);
	if (should_signal)
		pthread_cond_signal(&pool->queued);
}

static void submit_tasks(struct readahead *pool, struct cpu_tasks *cpu,
			 const struct cpu_reader *reader, const struct block_list *blocks)
{
	while (cpu->pending.length <= cpu->extra_count) {
		const struct task *last = g_queue_peek_tail(&cpu->pending);

		if (last && last->end == UINT64_MAX)
			break;
		submit_task(pool, cpu, reader, blocks, last ? last->end : reader->blocks.next);
	}
}

static void allow_extra_task(struct readahead *pool, struct cpu_tasks *cpu,
			     const struct block_list *blocks)
{
	size_t extra_bytes = pool->extra_bytes +
			     get_blocks_per_task(pool, blocks) * blocks->max_size;

	if (pool->n_workers && cpu->extra_count + 1 < MAX_CPU_TASKS &&
	    extra_bytes <= TOTAL_EXTRA_BYTES) {
		pool->extra_bytes = extra_bytes;
		cpu->extra_count++;
	}
}

/* Takes the batch of the task that continues reader. Damage makes the pending ones useless. */
static bool take_batch(struct readahead *pool, struct cpu_tasks *cpu, struct cpu_reader *reader,
		       const struct block_list *blocks, struct ks_batch *batch)
{
	for (GList *link; (link = g_queue_pop_head_link(&cpu->pending));) {
		struct task *task = link->data;
		struct ks_batch empty = *batch;

		if (wait_for_task(pool, task))
			allow_extra_task(pool, cpu, blocks);
		g_queue_push_head_link(&pool->unused, link);
		if (task->start != reader->blocks.next || !task->reader.intact_pages)
			continue;
		*batch = task->batch;
		task->batch = empty;
		reader->blocks.next = task->reader.blocks.next;
		reader->intact_pages += task->reader.intact_pages;
		return true;
	}
	return false;
}

int ks_readahead_read(struct readahead *pool, size_t cpu_index, struct cpu_reader *reader,
		      const struct block_list *blocks, struct ks_batch *batch, struct ks_error *err)
{
	struct cpu_tasks *cpu = &pool->cpus[cpu_index];
	uint64_t initial_pages = reader->intact_pages;
	int result = take_batch(pool, cpu, reader, blocks, batch) ?
			     1 :
			     ks_cpu_reader_read(reader, batch, err);

	if (pool->bytes_read <= START_THRESHOLD) {
		pool->bytes_read += (reader->intact_pages - initial_pages) *
				    reader->blocks.layout.size;
		if (pool->bytes_read > START_THRESHOLD)
			start_workers(pool);
	}
	if (pool->bytes_read > START_THRESHOLD && result > 0)
		submit_tasks(pool, cpu, reader, blocks);
	return result;
}
