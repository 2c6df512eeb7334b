// Bills 256 households from their electricity meters, day by day.

kernel void measure(global const ushort *meters, global ushort *yesterday, global float *energy) {
    int i = get_global_id(0);
    int pulses = meters[i] - yesterday[i];
    yesterday[i] = meters[i];
    energy[i] = pulses * 0.125f;
}

kernel void charge(global const float *energy, global float *owed, float price) {
    int i = get_global_id(0);
    owed[i] += energy[i] * price;
}

kernel void invoice(global const float *owed, global float *bills) {
    int i = get_global_id(0);
    bills[i] = 120 + owed[i] * 1.25f;
}
