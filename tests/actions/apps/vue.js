import { createApp } from "vue/dist/vue.esm-browser.prod.js";

const form = {
  data: () => ({ state: { Size: "S", Gift: false }, saves: 0 }),
  methods: {
    save() {
      this.saves = window.log.push({ ...this.state, Count: `${this.state.Count}` });
    },
  },
  template: `
    <label>Name <input v-model="state.Name"></label>
    <label>Day <input type="date" v-model="state.Day"></label>
    <label>Time <input type="time" v-model.lazy="state.Time"></label>
    <label>Count <input type="number" v-model="state.Count"></label>
    <label>Password <input type="password" v-model="state.Password"></label>
    <label>Size <select v-model="state.Size"><option>S</option><option>L</option></select></label>
    <label>Gift <input type="checkbox" v-model="state.Gift"></label>
    <label>Frozen <input value="ice" @input="$event.target.value = 'ice'"></label>
    <button :key="saves" @click="save">Save</button>`,
};

setTimeout(() => createApp(form).mount("#app"), 100);
