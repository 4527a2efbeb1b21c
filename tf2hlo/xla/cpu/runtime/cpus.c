// How many CPUs the process may keep busy.
#define _GNU_SOURCE
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

static void read_numbers(const char *folder, const char *name, long long *first,
                         long long *second) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return;
  if (fscanf(file, "%lld", first) == 1 && second && fscanf(file, "%lld", second) != 1) *second = 0;
  fclose(file);
}

// Rounded down, since a group that overdraws its quota is stopped for the rest of the period.
static int within_quota(const char *folder, int cpus) {
  long long quota = 0, period = 0;
  read_numbers(folder, "cpu.max", &quota, &period);
  read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
  read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
  if (quota <= 0 || period <= 0 || quota / period >= cpus) return cpus;
  return quota < period ? 1 : quota / period;
}

// A parent's quota binds too, and a container may see its own group at the top.
static int within_groups(const char *root, const char *controller, const char *group, int cpus) {
  char folder[PATH_MAX];
  const size_t top = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, controller);
  if (top >= sizeof folder) return cpus;
  snprintf(folder + top, sizeof folder - top, "%s", group);
  for (char *end = strchr(folder, 0); end; end = strrchr(folder + top, '/')) {
    *end = 0;
    cpus = within_quota(folder, cpus);
  }
  return cpus;
}

static bool lists_cpu(char *controllers) {
  for (char *name; (name = strsep(&controllers, ","));)
    if (!strcmp(name, "cpu")) return true;
  return false;
}

TF2HLO_EXPORT int tf2hlo_cpus_within_quota(const char *root, int cpus) {
  char line[PATH_MAX];
  snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
  FILE *groups = fopen(line, "re");
  while (groups && fgets(line, sizeof line, groups)) {
    char *group = line;
    strsep(&group, ":");
    char *controllers = strsep(&group, ":");
    if (!group) continue;
    group[strcspn(group, "\n")] = 0;
    if (!*controllers)
      cpus = within_groups(root, "", group, cpus);
    else if (lists_cpu(controllers))
      cpus = within_groups(root, "/cpu", group, cpus);
  }
  if (groups) fclose(groups);
  return cpus;
}

int tf2hlo_usable_cpus(void) {
  cpu_set_t allowed[8];  // For 8,192 CPUs.
  const bool is_known = !sched_getaffinity(0, sizeof allowed, allowed);
  return tf2hlo_cpus_within_quota("", is_known ? CPU_COUNT_S(sizeof allowed, allowed) : 1);
}
